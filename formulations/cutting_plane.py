"""Algorithm 4 by hand: cutting planes for Problem 4, equations [30], [31] and [34].

A chain of 12 objects has 4,096 labelings, and Problem 4 has a row for each. Few of them bind.

    1. Solve the QP on the rows kept so far. Fewer rows cannot raise it: a lower bound.
    2. For each example, find the row that those weights violate most. That is the labeling of
       highest quality plus loss [34], a max-sum problem, which dynamic programming solves.
       Taking each violation as the slack makes the weights feasible: an upper bound.
    3. Stop if the bounds agree to ε [31]. Else keep each row that is worth more than ε/m [30].
"""

import cvxpy as cp
import numpy as np

random = np.random.default_rng(0)
m, n, C, epsilon = 4, 12, 1.0, 1e-4
Y = np.repeat(random.integers(2, size=(m, n // 4)), 4, axis=1)
X = random.normal(2 * Y - 1, 1.0)


def psi(x, y):
    """Ψ(x, y), for weights that list w(0), w(1) and then the table g."""
    return np.append(np.bincount(y, x, 2), np.bincount(2 * y[:-1] + y[1:], minlength=4))


def best_labeling(q, g):
    """Viterbi's algorithm: `best[y]` is the highest quality of a beginning that ends in y."""
    best, paths = q[0], [[0], [1]]
    for q_t in q[1:]:
        extended = best[:, None] + g + q_t
        paths = [[*paths[extended[:, y].argmax()], y] for y in range(2)]
        best = extended.max(axis=0)
    return np.array(paths[best.argmax()])


w, xi = cp.Variable(6), cp.Variable(m)
rows = [(j, Y[j], xi[j] >= 0) for j in range(m)]
history = []
print("round  rows    lower    upper")
while True:
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))
    lower = cp.Problem(objective, [row for _, _, row in rows]).solve(solver="CLARABEL")

    upper, found = w.value @ w.value / 2, []
    for j in range(m):
        loss = Y[j][:, None] != np.arange(2)
        rival = best_labeling(np.outer(X[j], w.value[:2]) + loss, w.value[2:].reshape(2, 2))
        z, b = psi(X[j], Y[j]) - psi(X[j], rival), np.sum(rival != Y[j])
        violation = b - z @ w.value
        upper += C * violation
        if C * (violation - xi.value[j]) > epsilon / m:
            found.append((j, rival, z @ w >= b - xi[j]))

    history.append((lower, upper))
    print(f"{len(history):5d} {len(rows):5d} {abs(lower):8.4f} {upper:8.4f}")
    if upper - lower <= epsilon or not found:
        break
    rows += found

print(f"w = {w.value.round(3)}. Of {m * 2**n:,} rows, these have a multiplier (^ marks an error):")
for j, rival, row in sorted(rows, key=lambda kept: kept[0]):
    if row.dual_value > 1e-3:
        errors = "".join(np.where(rival == Y[j], ".", "^"))
        print(f"  example {j}: {errors}  alpha = {row.dual_value:.3f}")
