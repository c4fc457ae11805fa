"""The factored dual, with a kernel (Taskar, Guestrin and Koller 2003).

The dual [27] has a multiplier for every labeling, but needs only their sums over each node's label
and each edge's pair. Divided by C, those sums are a point μ^j of the local polytope. Let

    a_s(y)   = C ([y_s = y] − μ_s(y))                      for each training node s
    g(y, y') = C Σ_tt' ([y_t = y, y_t' = y'] − μ_tt'(y, y'))   over all training edges

Then the dual of the compact primal is

    maximise    C Σ_s Σ_{y ≠ y_s} μ_s(y) − ½ Σ_y Σ_ss' a_s(y) a_s'(y) k(x_s, x_s') − ½‖g‖²
    subject to  Σ_y μ_s(y) = 1,   each edge's μ sums to its ends' μ,   μ ≥ 0

The features meet only in the kernel k. A new node gets the qualities q(y) = Σ_s a_s(y) k(x_s, x).
A node whose μ is all on its true label has a = 0, so it is no support vector.
"""

import cvxpy as cp
import numpy as np

# Label 1 lies between two stretches of label 0, so no linear quality can find it.
X = np.array([[-2.0, 0.0, 2.0], [0.5, 2.5, -0.5], [-2.5, -1.5, 0.2]])
Y = [(0, 1, 0), (1, 0, 1), (0, 0, 1)]
edges = [(0, 1), (1, 2)]
C, gamma = 1.0, 0.5


def kernel(first, second):
    return np.exp(-gamma * np.subtract.outer(first, second) ** 2)


# Row 3j + t is node t of example j.
true_marginals = np.eye(2)[np.ravel(Y)]
mu = cp.Variable((X.size, 2), nonneg=True)
a, g = C * (true_marginals - mu), 0

constraints = [cp.sum(mu, axis=1) == 1]
for j in range(len(X)):
    for t, u in edges:
        first, second, pairs = 3 * j + t, 3 * j + u, cp.Variable((2, 2), nonneg=True)
        constraints += [cp.sum(pairs, axis=1) == mu[first], cp.sum(pairs, axis=0) == mu[second]]
        g = g + C * (np.outer(true_marginals[first], true_marginals[second]) - pairs)

K = kernel(X.ravel(), X.ravel())
loss = cp.sum(cp.multiply(1 - true_marginals, mu))
squared_norm = sum(cp.quad_form(a[:, y], K) for y in range(2)) + cp.sum_squares(g)
problem = cp.Problem(cp.Maximize(C * loss - squared_norm / 2), constraints)
problem.solve(solver="CLARABEL")

print(f"The dual reaches {problem.value:.4f}, with g =\n{g.value.round(3)}")
print(f"The support vectors are {X.ravel()[np.abs(a.value).max(axis=1) > 1e-4]}.")
new = np.array([-2.0, 0.0, 2.0])
qualities = kernel(new, X.ravel()) @ a.value
for x, q in zip(new, qualities, strict=True):
    print(f"A node with x = {x:4} has the qualities {q.round(3)}.")
