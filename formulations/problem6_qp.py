"""Problem 6: the SVM whose examples should have strictly trivial equivalents, equation [25].

This is Problem 3 with slacks. Example j's potentials φ^j transform its qualities q_t(y) = w(y) x_t
and g, after which its truth should lead by 1 at each object and each edge:

    minimise    ½‖w‖² + ½‖g‖² + ½ Σ_j ‖φ^j‖² + C Σ_j ξ_j
    subject to  q^φ_t(y^j_t) − q^φ_t(y) ≥ 1 − ξ_j                      for each other label
                g^φ_tt'(y^j_t, y^j_t') − g^φ_tt'(y, y') ≥ 1 − ξ_j      for each other pair
                ξ_j ≥ 0

The rows are few enough to write down on any graph, so training needs no max-sum solver.
A slack below 1 proves its example labelled right, so Σ ξ_j bounds the number of wrong examples.
The multiplier of ξ_j ≥ 0 is the part of the budget C that example j leaves unspent.
"""

import itertools

import cvxpy as cp
import numpy as np

# The last triangle contradicts the second.
X = np.array([[-2.0, 0.5, -2.0], [2.0, 1.0, 2.0], [-3.0, -3.0, 4.0], [2.0, 2.0, 2.0]])
Y = [(0, 0, 0), (1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2), (0, 2)]
C = 10.0

w, g, xi = cp.Variable(2), cp.Variable((2, 2)), cp.Variable(len(X))
norm, rows = cp.sum_squares(w) + cp.sum_squares(g), []
for j, (x, truth) in enumerate(zip(X, Y, strict=True)):
    q = [w * x_t for x_t in x]
    for t, u in edges:
        phi = cp.Variable((2, 2))  # A row for each end of the edge.
        norm += cp.sum_squares(phi)
        q[t], q[u] = q[t] - phi[0], q[u] - phi[1]
        pair = {
            (a, b): g[a, b] + phi[0, a] + phi[1, b] for a, b in itertools.product([0, 1], [0, 1])
        }
        own = pair.pop((truth[t], truth[u]))
        rows += [own - other >= 1 - xi[j] for other in pair.values()]
    rows += [q[t][y] - q[t][1 - y] >= 1 - xi[j] for t, y in enumerate(truth)]
unspent = xi >= 0

problem = cp.Problem(cp.Minimize(norm / 2 + C * cp.sum(xi)), [*rows, unspent])
problem.solve(solver="CLARABEL")

print(f"With {len(rows)} rows, the optimum is {problem.value:.3f}.")
print(f"w = {w.value.round(3)}, g = {g.value.round(3).tolist()}")
for j, (slack, left) in enumerate(zip(xi.value, unspent.dual_value, strict=True)):
    verdict = "proved right" if slack < 1 - 1e-6 else "perhaps wrong"
    print(f"  example {j}: slack {abs(slack):.3f}, {verdict}; it spends {C - left:.3f} of {C:g}")
