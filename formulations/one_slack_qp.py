"""The 1-slack QP (Joachims, Finley and Yu 2009).

A sum of maxima is one maximum, over all ways to choose a rival for every example. So the m
examples of Problem 4 can share one slack. With the rows (z, b) of the dual QP's page:

    minimise    ½‖w‖² + m C ξ
    subject to  ⟨w, (1/m) Σ_j z(j, y_j)⟩ ≥ (1/m) Σ_j b(j, y_j) − ξ    for each (y_1, ..., y_m)

The optimum and the weights are those of Problem 4, and ξ is the mean of its slacks. There are far
more rows, but cutting planes add only one a round, so the QP that they solve stays small however
many examples there are. The multipliers sum to m C.
"""

import itertools

import cvxpy as cp
import numpy as np

X = np.array([[2.0, -1.0], [-2.0, 3.0], [1.0, 0.5]])
Y = [(1, 1), (0, 1), (0, 0)]
edges = [(0, 1)]
C, m = 1.0, len(X)
labelings = list(itertools.product(range(2), repeat=2))


def psi(x, y):
    """Its product with w is F(x, y). The unary weights come first, then the table."""
    return np.concatenate([np.bincount(y, x, minlength=2), np.eye(4)[2 * y[0] + y[1]]])


w, xi = cp.Variable(6), cp.Variable(1)

rows = {}
for rivals in itertools.product(labelings, repeat=m):
    z = sum(psi(X[j], Y[j]) - psi(X[j], rivals[j]) for j in range(m)) / m
    b = np.not_equal(Y, rivals).sum() / m
    rows[rivals] = z @ w >= b - xi[0]

problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + m * C * xi[0]), list(rows.values()))
problem.solve(solver="CLARABEL")

print(f"The optimum over {len(rows)} rows is {problem.value:.3f}, at w = {w.value.round(3)}.")
print(f"The mean slack is {xi.value[0]:.3f}. The budget of {m * C} goes to these choices:")
for rivals, row in rows.items():
    if row.dual_value > 1e-4:
        print(f"  {rivals}: {row.dual_value:.3f}")
