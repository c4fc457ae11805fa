"""Problem 3: weights under which each example has a strictly trivial equivalent, equation [20].

Problem 1 has a row for each labeling. Here each example j gets potentials φ^j of its own, and
its truth must win at each object and each edge separately. That implies that it wins in all, and
takes only a row for each label and pair. With q_t(y) = w(y) x_t, transformed by φ^j:

    minimise    ‖w‖₁ + ‖g‖₁ + Σ_j ‖φ^j‖₁
    subject to  q^φ_t(y^j_t) − q^φ_t(y) ≥ 1                       for each other label
                g^φ_tt'(y^j_t, y^j_t') − g^φ_tt'(y, y') ≥ 1       for each other pair

The potentials are a proof, not a part of the classifier: prediction uses only w and g.
A row's multiplier is the rate at which the norm grows if that row asks for a wider lead.
"""

import cvxpy as cp
import numpy as np

X = np.array([[-2.0, 1.0, -2.0], [2.0, -1.0, 2.0], [-3.0, -3.0, 6.0]])
Y = [(0, 0, 0), (1, 1, 1), (0, 0, 1)]
edges = [(0, 1), (1, 2), (0, 2)]

w, g = cp.Variable(2), cp.Variable((2, 2))
phi = {(j, *end): cp.Variable(2) for j in range(3) for e in edges for end in [e, e[::-1]]}

rows = {}
for j, y in enumerate(Y):
    for t in range(3):
        node = w * X[j, t] - sum(phi[key] for key in phi if key[:2] == (j, t))
        rows[j, f"label {1 - y[t]} of object {t}"] = node[y[t]] - node[1 - y[t]] >= 1
    for t, u in edges:
        pair = g + phi[j, t, u][:, None] + phi[j, u, t][None, :]
        for a, b in np.ndindex(2, 2):
            if (a, b) != (y[t], y[u]):
                rows[j, f"pair {a}{b} of edge {t}{u}"] = pair[y[t], y[u]] - pair[a, b] >= 1

norm = sum(cp.sum(cp.abs(part)) for part in (w, g, *phi.values()))
problem = cp.Problem(cp.Minimize(norm), list(rows.values()))
problem.solve(solver="HIGHS")

print(f"Each example has a strictly trivial equivalent. The least norm is {problem.value:.2f}:")
print(f"w = {w.value.round(2) + 0}, g = {(g.value.round(2) + 0).tolist()}")
print("Each example's dearest row, which is where its truth is hardest to defend:")
for j in range(3):
    price, name = max((row.dual_value, name) for (own, name), row in rows.items() if own == j)
    print(f"  example {j}: {name}, with multiplier {price:.2f}")
