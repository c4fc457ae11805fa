"""Problem 5: the structured SVM with a supermodular table, equations [23] and [8].

    minimise    ½‖w‖² + ½‖g‖² + C Σ_j ξ_j
    subject to  F(x^j, y^j) − F(x^j, y) ≥ L(y^j, y) − ξ_j        for each j and every y
                g(k, l) + g(k+1, l+1) ≥ g(k, l+1) + g(k+1, l)     for each k, l

F(x, y) = Σ_t w(y_t) x_t + Σ_tt' g(y_t, y_t'), and L counts wrong objects. The second kind of row
has no slack. It buys exact prediction by a minimum cut, on any graph, and its multiplier is the
price: the rate at which the optimum would fall if that inequality could be broken a little.
No budget limits such a multiplier.
"""

import itertools

import cvxpy as cp
import numpy as np

# Labels 1 and 2 alternate, which a supermodular table cannot reward.
X = np.array([[-2.0, -1.0, -2.0], [0.5, 1.0, 0.5], [1.0, 0.0, 2.0]])
Y = [(0, 0, 0), (1, 2, 1), (2, 1, 2)]
edges = [(0, 1), (1, 2)]
K, C = 3, 1.0

w, g, xi = cp.Variable(K), cp.Variable((K, K)), cp.Variable(len(X))
labelings = list(itertools.product(range(K), repeat=3))

margins = []
for j, truth in enumerate(Y):
    F = {y: w[list(y)] @ X[j] + sum(g[y[t], y[u]] for t, u in edges) for y in labelings}
    margins += [F[truth] - F[y] >= np.not_equal(truth, y).sum() - xi[j] for y in labelings]
coupling = {
    (a, b): g[a, b] + g[a + 1, b + 1] - g[a, b + 1] - g[a + 1, b]
    for a, b in np.ndindex(K - 1, K - 1)
}
supermodular = {place: difference >= 0 for place, difference in coupling.items()}

objective = cp.Minimize(cp.sum_squares(w) / 2 + cp.sum_squares(g) / 2 + C * cp.sum(xi))
free = cp.Problem(objective, margins).solve(solver="CLARABEL")
problem = cp.Problem(objective, [*margins, *supermodular.values()])
problem.solve(solver="CLARABEL")

print(f"Supermodularity raises the optimum from {free:.3f} to {problem.value:.3f}.")
print(f"w = {w.value.round(3)}, slacks = {xi.value.round(3) + 0}, g =\n{g.value.round(3) + 0}")
print("An inequality has room to spare or a price, never both:")
for (a, b), row in supermodular.items():
    room = abs(coupling[a, b].value)
    print(f"  rows {a}, {a + 1}, columns {b}, {b + 1}: room {room:.3f}, price {row.dual_value:.3f}")
