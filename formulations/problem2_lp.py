"""Problem 2: Problem 1 with a strictly supermodular table, equations [17] and [9].

On a graph with cycles, finding the best labeling is NP-hard, unless g is supermodular: then it is
a minimum cut. So we ask that of g too. With F(x, y) = Σ_t ⟨w(y_t), x_t⟩ + Σ_tt' g(y_t, y_t'):

    minimise    ‖w‖₁ + ‖g‖₁
    subject to  F(x^j, y^j) − F(x^j, y) ≥ 1                              for each j, y ≠ y^j
                g(k, l) + g(k+1, l+1) − g(k, l+1) − g(k+1, l) ≥ 1        for each k, l

Both kinds of row are homogeneous, so "≥ 1" stands for "> 0". A row's multiplier is the rate at
which the norm grows if that row asks for more than 1.
"""

import itertools

import cvxpy as cp
import numpy as np

# Two triangles with three ordered labels. An object's features are a reading and a constant.
readings = [(-2.0, 0.0, 2.0), (2.0, 0.5, 1.0)]
X = [np.column_stack([each, np.ones(3)]) for each in readings]
Y = [(0, 1, 2), (2, 1, 2)]
edges = [(0, 1), (1, 2), (0, 2)]
K = 3

w, g = cp.Variable((K, 2)), cp.Variable((K, K))

margins = []
for x, truth in zip(X, Y, strict=True):
    F = {
        y: sum(w[y[t]] @ x[t] for t in range(3)) + sum(g[y[t], y[u]] for t, u in edges)
        for y in itertools.product(range(K), repeat=3)
    }
    margins += [F[truth] - F[y] >= 1 for y in F if y != truth]
supermodular = {
    (a, b): g[a, b] + g[a + 1, b + 1] - g[a, b + 1] - g[a + 1, b] >= 1
    for a, b in np.ndindex(K - 1, K - 1)
}

norm = cp.sum(cp.abs(w)) + cp.sum(cp.abs(g))
problem = cp.Problem(cp.Minimize(norm), [*margins, *supermodular.values()])
problem.solve(solver="HIGHS")

print(f"A supermodular classifier labels the data right. Its least norm is {problem.value:.3f}.")
print(f"w =\n{w.value.round(3) + 0}\ng =\n{g.value.round(3) + 0}")
print("The multipliers split that norm between the rows that cause it:")
print(f"  all {len(margins)} margin rows: {sum(row.dual_value for row in margins):.3f}")
for (a, b), row in supermodular.items():
    print(f"  supermodularity of rows {a}, {a + 1}, columns {b}, {b + 1}: {row.dual_value + 0:.3f}")
