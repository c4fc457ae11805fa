"""Softmax-margin (Gimpel and Smith 2010).

Put each rival's loss L into the exponent of the log loss, or soften the maximum of Problem 4:

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j ξ_j
    subject to  log Σ_y exp [L(y^j, y) + F(x^j, y) − F(x^j, y^j)] ≤ ξ_j      for each j

The logarithm of a sum of N exponentials lies between their largest exponent and that plus log N.
So ξ_j bounds the hinge, and with it the prediction's loss, and yet is smooth. Each constraint's
multiplier is C. The terms of its sum say how the example divides that budget among its rivals.
"""

import itertools

import cvxpy as cp
import numpy as np

X = np.array([[2.0, -1.0, 2.0], [-2.0, -1.0, 3.0], [1.0, 0.5, -1.0]])
Y = [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0

w, g, xi = cp.Variable(2), cp.Variable((2, 2)), cp.Variable(len(X))

violations = [[] for _ in X]
for j, (x, truth) in enumerate(zip(X, Y, strict=True)):
    for y in itertools.product(range(2), repeat=3):
        lead = sum((w[truth[t]] - w[y[t]]) * x[t] for t in range(3))
        lead += sum(g[truth[t], truth[u]] - g[y[t], y[u]] for t, u in edges)
        violations[j].append(np.not_equal(truth, y).sum() - lead)

partition = [cp.log_sum_exp(cp.hstack(own)) <= xi[j] for j, own in enumerate(violations)]
objective = (cp.sum_squares(w) + cp.sum_squares(g)) / 2 + C * cp.sum(xi)
problem = cp.Problem(cp.Minimize(objective), partition)
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, at w = {w.value.round(3)} and g =\n{g.value.round(3)}")
hinges = np.array([max(violation.value for violation in own) for own in violations])
for j, hinge in enumerate(hinges):
    print(f"Example {j}: hinge {hinge:.3f} <= xi {xi.value[j]:.3f} <= {hinge + np.log(8):.3f}")
