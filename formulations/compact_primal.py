"""The compact primal (Taskar, Guestrin and Koller 2003).

Problem 4 has a row for every labeling, because example j's slack is a maximum over them all.
Put the minimal height [6] of the loss-augmented problem in that maximum's place. It is a minimum
over potentials φ, so it joins the outer minimum:

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j [Σ_t u_t + Σ_tt' u_tt' − F(x^j, y^j)]
    subject to  u_t   ≥ w(y) x_t + [y ≠ y_t] − Σ_t' φ_tt'(y)      for each node and label
                u_tt' ≥ g(y, y') + φ_tt'(y) + φ_t't(y')           for each edge and pair

Each example has its own u and φ. The rows now grow with the graph, not with its labelings. Their
multipliers are C times the marginals of the example's rival. On a forest the optimum is that of
Problem 4. On a graph with a cycle the rival may be fractional, and the optimum higher.
"""

import itertools

import cvxpy as cp
import numpy as np

# The chains teach that neighbours differ, which no labeling of the triangle can satisfy.
X = np.array([[2.0, 0.0, 0.0], [-2.0, 0.0, 0.0], [-1.0, 1.0, 0.5]])
Y = [(1, 0, 1), (0, 1, 0), (0, 1, 1)]
graphs = [[(0, 1), (1, 2)], [(0, 1), (1, 2)], [(0, 1), (1, 2), (2, 0)]]
C = 1.0

w, g = cp.Variable(2), cp.Variable((2, 2))

slacks, node_rows, edge_rows = [], {}, []
for j, (x, truth, edges) in enumerate(zip(X, Y, graphs, strict=True)):
    q = [w * x[t] + (np.arange(2) != truth[t]) for t in range(3)]
    u_node, u_edge = cp.Variable(3), cp.Variable(len(edges))
    for e, (t, u) in enumerate(edges):
        phi_first, phi_second = cp.Variable(2), cp.Variable(2)
        q[t], q[u] = q[t] - phi_first, q[u] - phi_second
        for a, b in itertools.product(range(2), repeat=2):
            edge_rows.append(u_edge[e] >= g[a, b] + phi_first[a] + phi_second[b])
    for t in range(3):
        node_rows[j, t] = u_node[t] >= q[t]
    true_quality = sum(w[truth[t]] * x[t] for t in range(3))
    true_quality += sum(g[truth[t], truth[u]] for t, u in edges)
    slacks.append(cp.sum(u_node) + cp.sum(u_edge) - true_quality)

objective = (cp.sum_squares(w) + cp.sum_squares(g)) / 2 + C * sum(slacks)
problem = cp.Problem(cp.Minimize(objective), [*node_rows.values(), *edge_rows])
problem.solve(solver="CLARABEL")

print(f"The optimum is {problem.value:.3f}, at w = {w.value.round(3)} and g =\n{g.value.round(3)}")
marginals = np.array([[node_rows[j, t].dual_value / C for t in range(3)] for j in range(3)])
for j, truth in enumerate(Y):
    print(f"Example {j}, {truth}, has slack {abs(slacks[j].value):.3f}.")
    print(f"  Its rival gives label 1 the shares {marginals[j, :, 1].round(3)}.")
