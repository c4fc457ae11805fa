"""Problem 1: weights under which each true labeling beats every other, equation [17].

Here an object has one feature x_t, and F(x, y) = Σ_t w(y_t) x_t + Σ_tt' g(y_t, y_t'). That is
linear in the weights (w, g). We want F(x^j, y^j) > F(x^j, y) for each example j and each y ≠ y^j.
Scaling the weights scales each lead, so "> 0" can be met exactly when "≥ 1" can:

    minimise    ‖w‖₁ + ‖g‖₁
    subject to  F(x^j, y^j) − F(x^j, y) ≥ 1        for each example j and labeling y ≠ y^j

Any objective would decide the question. This one keeps the problem an LP, and picks few weights.
A row's multiplier is the rate at which the norm grows if that row asks for a wider lead.
"""

import itertools

import cvxpy as cp
import numpy as np

# In the first two chains, the middle object looks wrong and its neighbours must overrule it.
X = np.array([[-2.0, 1.0, -2.0], [2.0, -1.0, 2.0], [-2.0, -2.0, 3.0]])
Y = [(0, 0, 0), (1, 1, 1), (0, 0, 1)]
edges = [(0, 1), (1, 2)]

w, g = cp.Variable(2), cp.Variable((2, 2))


def quality(x, y):
    return sum(w[y[t]] * x[t] for t in range(3)) + sum(g[y[t], y[u]] for t, u in edges)


rows = {}
for j, truth in enumerate(Y):
    for rival in itertools.product(range(2), repeat=3):
        if rival != truth:
            rows[j, rival] = quality(X[j], truth) - quality(X[j], rival) >= 1

problem = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(cp.abs(g))), list(rows.values()))
problem.solve(solver="HIGHS")

print(f"The LP is feasible, so the data are consistent. The least norm is {problem.value:.3f}:")
print(f"w = {w.value.round(3) + 0}, g = {(g.value.round(3) + 0).tolist()}")
print(f"Of {len(rows)} rows, these shape the weights. Their multipliers sum to the norm:")
for (j, rival), row in rows.items():
    if row.dual_value > 1e-9:
        print(f"  example {j}, {Y[j]} against {rival}: {row.dual_value:.3f}")
