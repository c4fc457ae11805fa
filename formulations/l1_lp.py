"""The structured SVM under the 1-norm, which is an LP.

Keep the rows (z, b) of Problem 4, and pay for each weight by its size s:

    minimise    Σ_k s_k + C Σ_j ξ_j
    subject to  ⟨w, z_i⟩ ≥ b_i − ξ_j      for each row i of each example j
                −s ≤ w ≤ s

The dual maximises ⟨b, α⟩, with the budgets of the dual QP and with |Σ_i α_i z_i| ≤ 1 in every
entry. Read that entry as the pull of the data on one weight. The weight stays at exactly zero
unless its pull reaches 1, so the LP selects features.
"""

import itertools

import cvxpy as cp
import numpy as np

# Each node has two features. The first follows the label, and the second is noise.
X = np.array(
    [
        [[2.0, 0.3], [-1.0, -0.2], [2.0, 0.1]],
        [[-2.0, 0.2], [-1.0, -0.1], [3.0, -0.3]],
        [[1.0, -0.1], [0.5, 0.3], [-1.0, 0.2]],
    ]
)
Y = [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0


def psi(x, y):
    """The features summed under each label, then the count of each pair."""
    one_hot = np.eye(2)[list(y)]
    return np.append(one_hot.T @ x, sum(np.outer(one_hot[t], one_hot[u]) for t, u in edges))


w, sizes, xi = cp.Variable(8), cp.Variable(8), cp.Variable(len(X))

z, rows = [], []
for j, (x, truth) in enumerate(zip(X, Y, strict=True)):
    for y in itertools.product(range(2), repeat=3):
        z.append(psi(x, truth) - psi(x, y))
        rows.append(z[-1] @ w >= np.not_equal(truth, y).sum() - xi[j])

problem = cp.Problem(cp.Minimize(cp.sum(sizes) + C * cp.sum(xi)), [*rows, -sizes <= w, w <= sizes])
problem.solve(solver="HIGHS")

pull = sum(row.dual_value * own for row, own in zip(rows, z, strict=True))
print(f"The optimum is {problem.value:.3f}.")
names = [f"label {y}, feature {f}" for y in range(2) for f in range(2)]
names += [f"pair {pair}" for pair in itertools.product(range(2), repeat=2)]
for name, weight, own in zip(names, w.value, pull, strict=True):
    print(f"{name:>18}: weight {weight + 0:6.3f}, pull {own:6.3f}")
