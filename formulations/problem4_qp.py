"""Problem 4: the structured SVM, equation [21].

When no weights label all the data right, let example j fall short by a slack ξ_j, at a price C.
A rival should lose by as much as it is wrong: by L, its number of wrong objects.
With F(x, y) = Σ_t w(y_t) x_t + Σ_tt' g(y_t, y_t'):

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j ξ_j
    subject to  F(x^j, y^j) − F(x^j, y) ≥ L(y^j, y) − ξ_j      for each j and every labeling y

The row for y = y^j says ξ_j ≥ 0. The row for the predicted y says that ξ_j is at least the
prediction's loss. Each example's multipliers sum to C: they say how it divides that budget among
its rivals, and what it leaves on its own truth is unspent. (The paper writes C/m for our C.)
"""

import itertools

import cvxpy as cp
import numpy as np

# The first chain is easy. The last one contradicts the others.
X = np.array([[-9.0, -8.0, -9.0], [2.0, -1.0, 2.0], [-2.0, -1.0, 3.0], [1.0, 0.5, -1.0]])
Y = [(0, 0, 0), (1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0

w, g, xi = cp.Variable(2), cp.Variable((2, 2)), cp.Variable(len(X))

rows = {}
for j, (x, truth) in enumerate(zip(X, Y, strict=True)):
    for y in itertools.product(range(2), repeat=3):
        lead = sum((w[truth[t]] - w[y[t]]) * x[t] for t in range(3))
        lead += sum(g[truth[t], truth[u]] - g[y[t], y[u]] for t, u in edges)
        loss = sum(truth[t] != y[t] for t in range(3))
        rows[j, y] = lead >= loss - xi[j]

objective = (cp.sum_squares(w) + cp.sum_squares(g)) / 2 + C * cp.sum(xi)
problem = cp.Problem(cp.Minimize(objective), list(rows.values()))
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, at w = {w.value.round(3)} and g =\n{g.value.round(3)}")
for j, truth in enumerate(Y):
    print(f"Example {j}, {truth}, has slack {abs(xi.value[j]):.3f}. Its budget goes to")
    for (own, y), row in rows.items():
        if own == j and row.dual_value > 1e-4:
            print(f"  {'nothing' if y == truth else y}: {row.dual_value:.3f}")
