"""Slack rescaling (Tsochantaridis, Joachims, Hofmann and Altun 2005).

Problem 4 asks the truth to beat a rival by the rival's loss L. Here every rival must lose by 1,
and L sets the price of falling short:

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j ξ_j
    subject to  L(y^j, y) [1 − F(x^j, y^j) + F(x^j, y)] ≤ ξ_j      for each j and every labeling y

ξ_j still bounds the prediction's loss. A rival that loses by 1 costs nothing, however wrong it is,
so the weights are spent on close rivals. But the product of L and F is no sum over nodes and edges,
so the most violated row is not the answer to a max-sum problem. Each example's multipliers sum to
C, and a rival pulls on the weights with its multiplier times its loss.
"""

import itertools

import cvxpy as cp
import numpy as np

X = np.array([[2.0, -1.0, 2.0], [-2.0, -1.0, 3.0], [1.0, 0.5, -1.0]])
Y = [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0

w, g, xi = cp.Variable(2), cp.Variable((2, 2)), cp.Variable(len(X))

rows, losses = {}, {}
for j, (x, truth) in enumerate(zip(X, Y, strict=True)):
    for y in itertools.product(range(2), repeat=3):
        lead = sum((w[truth[t]] - w[y[t]]) * x[t] for t in range(3))
        lead += sum(g[truth[t], truth[u]] - g[y[t], y[u]] for t, u in edges)
        losses[j, y] = np.not_equal(truth, y).sum()
        rows[j, y] = losses[j, y] * (1 - lead) <= xi[j]

objective = (cp.sum_squares(w) + cp.sum_squares(g)) / 2 + C * cp.sum(xi)
problem = cp.Problem(cp.Minimize(objective), list(rows.values()))
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, with the slacks {xi.value.round(3)}.")
for (j, y), row in rows.items():
    if losses[j, y] and row.dual_value > 1e-4:
        print(f"Example {j}: rival {y}, of loss {losses[j, y]}, has alpha = {row.dual_value:.3f}")
