"""The equivalent problem of minimal height, equation [6]: the dual of the LP relaxation.

A potential φ_tt'(y) takes quality from label y of object t, and gives it to each pair of the
edge tt' that holds that label. No labeling's quality changes [4]. The height, the sum of every
object's and every edge's maximum, does change, and it always bounds the best quality [5].
With a variable u for each maximum, the least height is an LP:

    minimise    Σ u_t + Σ u_tt'
    subject to  u_t   ≥ q_t(y) − Σ_t' φ_tt'(y)                  for each object and label
                u_tt' ≥ g_tt'(y, y') + φ_tt'(y) + φ_t't(y')     for each edge and pair

Its multipliers are the β of the LP relaxation. The instance is a chain, where the least height
is the best quality itself.
"""

import cvxpy as cp
import numpy as np

q = np.array([[3.0, 0.0], [0.0, 1.0], [2.0, 0.0]])
edges = [(0, 1), (1, 2)]
g = np.array([[1.0, 0.0], [0.0, 1.0]])

phi = {end: cp.Variable(2) for t, u in edges for end in [(t, u), (u, t)]}
node_maximum, edge_maximum = cp.Variable(len(q)), cp.Variable(len(edges))

below_node = []
for t in range(len(q)):
    given_away = sum(phi[end] for end in phi if end[0] == t)
    below_node.append(q[t] - given_away <= node_maximum[t])
below_edge = {}
for e, (t, u) in enumerate(edges):
    for y, z in np.ndindex(2, 2):
        below_edge[t, u, y, z] = g[y, z] + phi[t, u][y] + phi[u, t][z] <= edge_maximum[e]

height = cp.sum(node_maximum) + cp.sum(edge_maximum)
problem = cp.Problem(cp.Minimize(height), [*below_node, *below_edge.values()])
problem.solve(solver="HIGHS")

before = q.max(axis=1).sum() + len(edges) * g.max()
print(f"These potentials lower the height from {before:.2f} to {problem.value:.2f}:")
for (t, u), potentials in phi.items():
    print(f"  phi_{t}{u} = {potentials.value.round(2) + 0}")

print("A multiplier is positive only where a quality touches its maximum. They make up beta:")
marginals = np.array([constraint.dual_value for constraint in below_node])
for t, beta in enumerate(marginals):
    print(f"  beta_{t} = {beta.round(2) + 0}")
labeling = marginals.argmax(axis=1)
print(f"beta is whole, so the labeling {labeling} attains the height: it is optimal.")
