"""The conditional log loss: a conditional random field (Lafferty, McCallum and Pereira 2001).

Read the qualities as a distribution, p(y | x) ∝ exp F(x, y), and make the truth probable:

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j ξ_j
    subject to  log Σ_y exp [F(x^j, y) − F(x^j, y^j)] ≤ ξ_j      for each j

So ξ_j = −log p(y^j | x^j). This is no QP: cvxpy writes each logarithm with exponential cones.
Each constraint's multiplier is C, and p shares it out among the labelings, as the multipliers of
Problem 4 do. Here no share is zero. At the optimum, each weight is C times what its feature sums
to in the truth, less what p expects of it.
"""

import itertools

import cvxpy as cp
import numpy as np

X = np.array([[2.0, -1.0, 2.0], [-2.0, -1.0, 3.0], [1.0, 0.5, -1.0]])
Y = [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0
labelings = list(itertools.product(range(2), repeat=3))

w, g, xi = cp.Variable(2), cp.Variable((2, 2)), cp.Variable(len(X))


def quality(x, y):
    return sum(w[y[t]] * x[t] for t in range(3)) + sum(g[y[t], y[u]] for t, u in edges)


exponents = [
    cp.hstack([quality(x, y) - quality(x, truth) for y in labelings])
    for x, truth in zip(X, Y, strict=True)
]
partition = [cp.log_sum_exp(exponents[j]) <= xi[j] for j in range(len(X))]

objective = (cp.sum_squares(w) + cp.sum_squares(g)) / 2 + C * cp.sum(xi)
problem = cp.Problem(cp.Minimize(objective), partition)
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, at w = {w.value.round(3)} and g =\n{g.value.round(3)}")
p = np.array([np.exp(exponents[j].value - xi.value[j]) for j in range(len(X))])
for j, truth in enumerate(Y):
    print(f"Example {j}: its truth {truth} has probability {p[j, labelings.index(truth)]:.3f}.")
marginals = p @ np.array(labelings)
rebuilt = C * np.sum((np.array(Y) - marginals) * X)
print(f"The truth's features under label 1, less the expected ones, give w(1) = {rebuilt:.3f}.")
