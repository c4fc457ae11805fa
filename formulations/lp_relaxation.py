"""The LP relaxation of the max-sum problem, equation [3] of the paper.

A labeling picks one label y for each object t. Write β_t(y) = 1 for the label picked, and
β_tt'(y, y') = 1 for the pair picked on each edge. Its quality is then linear in β. Let β be
fractional, and the problem becomes an LP whose optimum bounds every labeling's quality:

    maximise    Σ β_t(y) q_t(y) + Σ β_tt'(y, y') g_tt'(y, y')
    subject to  Σ_y β_t(y) = 1                       for each object          (normalisation)
                β_t(y) = Σ_y' β_tt'(y, y')           for each edge end, label (marginalisation)
                β ≥ 0

The instance is a frustrated triangle. Each edge earns 1 if its ends differ, but with two labels
only two of the three edges can.
"""

import itertools

import cvxpy as cp
import numpy as np

q = np.array([[0.2, 0.0], [0.0, 0.1], [0.0, 0.0]])
edges = [(0, 1), (1, 2), (0, 2)]
g = np.array([[0.0, 1.0], [1.0, 0.0]])
objects, labels = range(3), range(2)

node = {t: cp.Variable(2, nonneg=True) for t in objects}
pair = {edge: cp.Variable((2, 2), nonneg=True) for edge in edges}

normalisation = {t: cp.sum(node[t]) == 1 for t in objects}
marginalisation = {}
for t, u in edges:
    marginalisation[t, u] = node[t] == cp.sum(pair[t, u], axis=1)
    marginalisation[u, t] = node[u] == cp.sum(pair[t, u], axis=0)

quality = sum(q[t] @ node[t] for t in objects)
quality += sum(cp.sum(cp.multiply(g, pair[edge])) for edge in edges)
problem = cp.Problem(cp.Maximize(quality), [*normalisation.values(), *marginalisation.values()])
problem.solve(solver="HIGHS")

best = max(
    sum(q[t, y[t]] for t in objects) + sum(g[y[t], y[u]] for t, u in edges)
    for y in itertools.product(labels, repeat=3)
)
print(f"The LP reaches {problem.value:.2f}, and the best labeling only {best:.2f}.")
print("The LP splits each object between its labels, which lets every edge earn 1:")
for t in objects:
    print(f"  beta_{t} = {node[t].value}")

print("The multipliers of marginalisation are potentials: quality moved from a node to an edge.")
phi = {end: constraint.dual_value for end, constraint in marginalisation.items()}
for (t, u), potentials in phi.items():
    print(f"  phi_{t}{u} = {potentials.round(2) + 0}")

height = sum(max(q[t] - sum(phi[end] for end in phi if end[0] == t)) for t in objects)
height += sum((g + phi[t, u][:, None] + phi[u, t][None, :]).max() for t, u in edges)
print(f"After those moves, the nodes' and edges' maxima sum to {height:.2f}: the LP's value.")
