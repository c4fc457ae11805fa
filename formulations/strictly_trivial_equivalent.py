"""A strictly trivial equivalent for a labeling y*, equation [19].

A problem is strictly trivial if each object has one best label, and each edge's one best pair
joins those. Its solution can then be read off. We look for potentials φ that make it so, with
q^φ_t(y) = q_t(y) − Σ_t' φ_tt'(y) and g^φ_tt'(y, y') = g_tt'(y, y') + φ_tt'(y) + φ_t't(y').
An LP cannot say "greater than", so it maximises the smallest lead:

    maximise    δ
    subject to  q^φ_t(y*_t) − q^φ_t(y) ≥ δ                      for each other label
                g^φ_tt'(y*_t, y*_t') − g^φ_tt'(y, y') ≥ δ       for each other pair

An equivalent exists exactly when δ > 0. The multipliers sum to 1. They mark the rivals that
keep δ from growing: a lead over one of them can be widened only at another's expense.
"""

import cvxpy as cp
import numpy as np

q = np.array([[2.0, 0.0], [0.0, 0.5], [1.0, 0.0]])
edges = [(0, 1), (1, 2)]
g = np.eye(2)
best = [0, 0, 0]

delta = cp.Variable()
potentials, node, rivals = [], list(q), {}
for t, u in edges:
    from_t, from_u = cp.Variable(2), cp.Variable(2)
    potentials += [from_t, from_u]
    node[t], node[u] = node[t] - from_t, node[u] - from_u
    pair = g + from_t[:, None] + from_u[None, :]
    for y, z in np.ndindex(2, 2):
        if (y, z) != (best[t], best[u]):
            rivals[f"pair {y}{z} of edge {t}{u}"] = pair[best[t], best[u]] - pair[y, z] >= delta
for t, y in np.ndindex(q.shape):
    if y != best[t]:
        rivals[f"label {y} of object {t}"] = node[t][best[t]] - node[t][y] >= delta

problem = cp.Problem(cp.Maximize(delta), list(rivals.values()))
problem.solve(solver="HIGHS")

print(f"Alone, the objects prefer {q.argmax(axis=1)}. After the transformation,")
for t, qualities in enumerate(node):
    print(f"  q^phi_{t} = {qualities.value.round(2) + 0}")
print(
    f"and {best} leads everywhere by at least delta = {delta.value:.2f}. These rivals limit delta:"
)
for name, constraint in rivals.items():
    if constraint.dual_value > 1e-9:
        print(f"  {name}, with multiplier {constraint.dual_value:.2f}")
