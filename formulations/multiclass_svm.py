"""The multi-class SVM of Crammer and Singer: Problem 4, equation [21], on a graph of one object.

A labeling is one label, with quality ⟨w_y, x⟩, so every row can be written down:

    minimise    ½ Σ_y ‖w_y‖² + C Σ_j ξ_j
    subject to  ⟨w_{y^j}, x^j⟩ − ⟨w_y, x^j⟩ ≥ [y ≠ y^j] − ξ_j       for each point j and label y

Each point's multipliers α_jy sum to C. Setting the Lagrangian's gradient to zero gives

    w_y = Σ_j (C [y = y^j] − α_jy) x^j.

A point that keeps all of C on its own label drops out of that sum. The rest are support vectors:
each pulls its own label's weights toward itself, and pushes its rivals' away.
"""

import cvxpy as cp
import numpy as np

X = np.array([[4, 0], [1, 0.2], [0, 4], [0.3, 1], [-4, -4], [-1, -0.5], [0.8, 0.4]])
Y = [0, 0, 1, 1, 2, 2, 1]
K, C = 3, 2.0

w, xi = cp.Variable((K, 2)), cp.Variable(len(X))
rows = [
    [w[truth] @ x - w[y] @ x >= int(y != truth) - xi[j] for y in range(K)]
    for j, (x, truth) in enumerate(zip(X, Y, strict=True))
]
objective = cp.sum_squares(w) / 2 + C * cp.sum(xi)
problem = cp.Problem(cp.Minimize(objective), [row for own in rows for row in own])
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, at w = {w.value.round(3).tolist()}.")
alpha = np.array([[row.dual_value for row in own] for own in rows])
for j, truth in enumerate(Y):
    role = "support vector" if alpha[j, truth] < C - 1e-4 else "no influence"
    slack = abs(xi.value[j])
    print(f"  point {j}, label {truth}: alpha = {alpha[j].round(2)}, xi = {slack:.2f}, {role}")
rebuilt = (C * np.eye(K)[Y] - alpha).T @ X
print(f"The multipliers alone rebuild w: {rebuilt.round(3).tolist()}.")
