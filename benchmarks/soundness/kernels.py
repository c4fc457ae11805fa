"""One tiny kernel fit on awkward features, and its objective in decimal arithmetic."""

from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from scipy import sparse

import qpmaxsum as qm
from benchmarks.soundness.watching import Outcome
from qpmaxsum._arrays import Array

FORMS = ("gaussian", "polynomial", "linear")
# Enough digits for the cube of a product of two features of 10⁹, and 40 more.
PRECISE, ROUNDING = Context(prec=120), Decimal("1e-9")
decimals = np.vectorize(Decimal, otypes=[object])


def check(rng: np.random.Generator, number: int) -> Outcome:
    form, n_labels = FORMS[number % len(FORMS)], int(rng.integers(2, 4))
    y = np.append(np.arange(n_labels), rng.integers(n_labels, size=rng.integers(1, 7)))
    near = _features(rng, y)
    offset = rng.choice([0, 0, 1, -1], 3) * np.round(10.0 ** rng.uniform(2, 9.3, 3))
    options = {
        "kernel": form,
        "C": 10.0 ** rng.integers(-2, 4),
        "gamma": 10.0 ** rng.integers(-2, 2),
        "fit_intercept": rng.random() < 0.5,
        "max_iter": 30,
        "tol": 1e-5,
        "time_limit": 0.5,
    }
    X, solver = near + offset, rng.choice(["auto", "native", "CLARABEL", "OSQP"])
    given = _with_repeats(X) if rng.random() < 0.3 else X
    svm = qm.MulticlassSVM(solver=str(solver), **options).fit(given, y)
    # Good weights may come from anywhere, since their objective is computed anew.
    others = [qm.MulticlassSVM(solver="CLARABEL", **options).fit(X, y)]
    if form == "gaussian":
        others.append(qm.MulticlassSVM(**options).fit(X - offset, y))
        others[-1].support_vectors_ = others[-1].support_vectors_ + offset
    fault = fault_of(svm, others, X, y, given)
    return Outcome(f"{form} kernel", svm.status_, fault and f"{fault}; {solver}, {options}")


def fault_of(svm: Any, others: list, X: Array, y: Array, given: Any) -> str | None:
    with localcontext(PRECISE):
        (objective, qualities, terms), lower = _evaluated(svm, X, y), Decimal(svm.lower_bound_)
        if Decimal(svm.objective_) < objective * (1 - ROUNDING):
            return f"objective_ is {svm.objective_!r}, but its dual_coef_ have {objective:.17g}"
        least = min([objective, *(_evaluated(other, X, y)[0] for other in others)])
        if lower > least * (1 + ROUNDING):
            return f"lower_bound_ is {svm.lower_bound_!r}, but some weights have {least:.17g}"
        predicted = qualities[np.arange(len(y)), svm.predict(given)]
        if (qualities.max(axis=1) - predicted > ROUNDING * terms).any():
            return "a prediction is not the best label"
    return None


def _evaluated(svm: Any, X: Array, y: Array) -> tuple[Decimal, Array, Array]:
    """The objective, each sample's qualities, and the size of the terms that those add up."""
    support = svm.support_vectors_
    support = support.toarray() if sparse.issparse(support) else support
    coefficients, intercept = decimals(svm.dual_coef_), decimals(svm.intercept_)
    values = _kernel(svm, X, support)
    qualities = values @ coefficients.T + intercept
    norm = np.sum(coefficients @ _kernel(svm, support, support) * coefficients)
    losses = decimals(1.0 - np.eye(len(intercept))[y])
    slacks = (qualities + losses).max(axis=1) - qualities[np.arange(len(y)), y]
    objective = (norm + intercept @ intercept) / 2 + Decimal(svm.C) * slacks.sum()
    return objective, qualities, (abs(values) @ abs(coefficients).T + abs(intercept)).max(axis=1)


def _kernel(svm: Any, first: Array, second: Array) -> Array:
    first, second, gamma = decimals(first), decimals(second), Decimal(svm.gamma)
    if svm.kernel == "gaussian":
        return np.exp(-gamma * ((first[:, None] - second) ** 2).sum(axis=2))
    products = first @ second.T
    return products if svm.kernel == "linear" else (gamma * products + 1) ** 3


def _features(rng: np.random.Generator, labels: Array) -> Array:
    """Three columns, each of its own size from 10⁻⁴ to 10⁵ half of the time."""
    features = rng.normal(size=(len(labels), 3)) + rng.choice([0, 3]) * np.eye(3)[labels]
    return features * 10.0 ** (rng.uniform(-4, 5, 3) * (rng.random() < 0.5))


def _with_repeats(X: Array) -> sparse.csr_array:
    """The same matrix, with each entry stored as two halves."""
    count, width = X.shape
    columns, start = np.tile(np.arange(width), 2 * count), 2 * width * np.arange(count + 1)
    return sparse.csr_array((np.tile(X / 2, 2).ravel(), columns, start), shape=X.shape)
