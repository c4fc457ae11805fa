"""The dual of the structured SVM, equation [27].

Stack all weights into w, so that F(x, y) = ⟨w, Ψ(x, y)⟩. Each example j and labeling y give a row
i, with z_i = Ψ(x^j, y^j) − Ψ(x^j, y) and the loss b_i. Problem 4 is then

    minimise ½‖w‖² + C Σ_j ξ_j    subject to ⟨w, z_i⟩ ≥ b_i − ξ_j.

Give row i a multiplier α_i ≥ 0. The Lagrangian is least at w = Σ α_i z_i, and is bounded in ξ_j
only if example j's multipliers sum to C. What remains is

    maximise    ⟨b, α⟩ − ½‖Σ_i α_i z_i‖²
    subject to  Σ_{i of example j} α_i = C       (budget)
                α ≥ 0

The multipliers of the budgets are the slacks ξ. Hard rows, as in Problem 5, would add α_i that
belong to no budget. The z_i meet only in dot products, which is what lets kernels in.
"""

import itertools

import cvxpy as cp
import numpy as np

X = np.array([[2.0, -1.0, 2.0], [-2.0, -1.0, 3.0], [1.0, 0.5, -1.0]])
Y = [(1, 1, 1), (0, 0, 1), (0, 0, 0)]
edges = [(0, 1), (1, 2)]
C = 1.0
labelings = list(itertools.product(range(2), repeat=3))


def psi(x, y):
    """The sum of the features under each label, then the count of each pair."""
    pairs = [2 * y[t] + y[u] for t, u in edges]
    return np.concatenate([np.bincount(y, x, minlength=2), np.bincount(pairs, minlength=4)])


z = [np.array([psi(X[j], Y[j]) - psi(X[j], y) for y in labelings]) for j in range(3)]
b = [np.not_equal(truth, labelings).sum(axis=1) for truth in Y]

alpha = [cp.Variable(len(labelings), nonneg=True) for _ in Y]
w = sum(alpha[j] @ z[j] for j in range(3))
budget = [cp.sum(alpha[j]) == C for j in range(3)]
objective = sum(b[j] @ alpha[j] for j in range(3)) - cp.sum_squares(w) / 2
problem = cp.Problem(cp.Maximize(objective), budget)
problem.solve(solver="CLARABEL")

print(f"The dual reaches {problem.value:.4f}. The weights sum(alpha z) are {w.value.round(3)}.")
slacks = [(b[j] - z[j] @ w.value).max() for j in range(3)]
for j in range(3):
    spent = {
        y: round(float(a), 3) for y, a in zip(labelings, alpha[j].value, strict=True) if a > 1e-4
    }
    print(f"Example {j}: alpha = {spent}")
    print(
        f"  its budget's multiplier is {abs(budget[j].dual_value):.3f}, its slack {slacks[j]:.3f}"
    )
primal = w.value @ w.value / 2 + C * sum(slacks)
print(f"The primal objective at those weights is {primal:.4f}, so both are optimal.")
