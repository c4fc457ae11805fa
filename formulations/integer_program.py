"""The max-sum problem as an integer program, equation [1] of the paper.

A labeling y gives each object t a label. Its quality is Σ q_t(y_t) + Σ g_tt'(y_t, y_t').
Indicators make that linear: β_t(y) says that t has label y, and β_tt'(y, y') that an edge has
that pair.

    maximise    Σ β_t(y) q_t(y) + Σ β_tt'(y, y') g_tt'(y, y')
    subject to  Σ_y β_t(y) = 1                   for each object
                β_t(y) = Σ_y' β_tt'(y, y')       for each edge end and label
                β_t(y) in {0, 1},  β_tt' ≥ 0

The pairs need not be declared integer: once both ends are, the sums leave them no choice.
An integer program has no multipliers. What stands in for a reduced cost is the price of a
label: how much quality is lost by insisting on it. Each price takes a solve of its own.
"""

import cvxpy as cp
import numpy as np

q = np.array([[0.2, 0.0], [0.0, 0.1], [0.0, 0.0]])
edges = [(0, 1), (1, 2), (0, 2)]
g = np.array([[0.0, 1.0], [1.0, 0.0]])

node = [cp.Variable(2, boolean=True) for _ in q]
constraints = [cp.sum(beta) == 1 for beta in node]
quality = sum(q_t @ beta for q_t, beta in zip(q, node, strict=True))
for t, u in edges:
    pair = cp.Variable((2, 2), nonneg=True)
    constraints += [cp.sum(pair, axis=1) == node[t], cp.sum(pair, axis=0) == node[u]]
    quality += cp.sum(cp.multiply(g, pair))

problem = cp.Problem(cp.Maximize(quality), constraints)
best = problem.solve(solver="HIGHS")
labeling = [int(beta.value.argmax()) for beta in node]
print(f"The labeling {labeling} has the highest quality, {best:.2f}.")

prices = np.zeros(q.shape)
for t, y in np.ndindex(q.shape):
    insisting = cp.Problem(problem.objective, [*constraints, node[t][y] == 1])
    prices[t, y] = best - insisting.solve(solver="HIGHS")
    print(f"  insisting on label {y} for object {t} costs {prices[t, y]:.2f}")
print("An object with two free labels is tied: the optimum is not unique.")
