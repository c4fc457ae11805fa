"""Learning an integer program's objective from its solutions: the QP [26] on knapsacks.

Each row of x describes an item, whose value is ⟨w, row⟩. An expert has packed m knapsacks. We see
the items and the expert's choices y^j, but no value.

    minimise   ½‖w‖² + C Σ_j ξ_j
    subject to ⟨w, Ψ(x^j, y^j) − Ψ(x^j, y)⟩ ≥ L(y^j, y) − ξ_j    for every y that fits

Ψ(x, y) sums the rows of the chosen items, and L counts the items on which two choices differ.
Both are linear in y. So the most violated row comes from the knapsack problem itself, under another
objective. The multiplier of a row says how hard that rival choice pulls on the weights.
"""

import cvxpy as cp
import numpy as np

random = np.random.default_rng(0)
m, C, capacity = 6, 1.0, 12
sizes, hidden = np.array([3, 5, 7, 4, 6, 2]), np.array([2.0, 1.0, -1.0])
X = random.normal(size=(m, len(sizes), 3))


def best_choice(values):
    take = cp.Variable(len(sizes), boolean=True)
    knapsack = cp.Problem(cp.Maximize(values @ take), [sizes @ take <= capacity])
    knapsack.solve(solver="HIGHS", mip_rel_gap=0)
    return take.value.round().astype(int)


Y = [best_choice(x @ hidden) for x in X]

w, xi = cp.Variable(3), cp.Variable(m)
rows = [(j, Y[j], xi[j] >= 0) for j in range(m)]
print("rows    lower    upper")
while True:
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))
    lower = cp.Problem(objective, [row for _, _, row in rows]).solve(solver="CLARABEL")

    upper, found = w.value @ w.value / 2, []
    for j in range(m):
        # Taking an item adds 1 to the loss if the expert left it, and else subtracts 1.
        rival = best_choice(X[j] @ w.value + 1 - 2 * Y[j])
        z, b = (Y[j] - rival) @ X[j], np.sum(rival != Y[j])
        upper += C * (b - z @ w.value)
        if b - z @ w.value > xi.value[j] + 1e-6:
            found.append((j, rival, z @ w >= b - xi[j]))

    print(f"{len(rows):4d} {abs(lower):8.4f} {upper:8.4f}")
    if not found:
        break
    rows += found

print("Only the direction of w decides a choice.")
print("  hidden: ", (hidden / np.linalg.norm(hidden)).round(2))
print("  learned:", (w.value / np.linalg.norm(w.value)).round(2))
print("These rivals have a multiplier:")
for j, rival, row in sorted(rows, key=lambda kept: kept[0]):
    if row.dual_value > 1e-3 and (rival != Y[j]).any():
        print(f"  example {j}: {rival} against {Y[j]}  alpha = {row.dual_value:.3f}")
