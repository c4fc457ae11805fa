"""StructuredSVM brackets the QP with every row written out.

With QPMAXSUM_WHOLE_GRID set, every task meets every kind of structure, master and variant.
"""

import os
from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from tests.reference_qp import assert_brackets
from tests.structured_tasks import TASKS


def by_clarabel(model):
    return model.solve("CLARABEL")


KINDS = "cvxpy", "callback"
MASTERS = (
    "auto",
    "native",
    "CLARABEL",
    "OSQP",
    "HIGHS",
    "SCS",
    "HIGHS-WARM",
    "OSQP-WARM",
    by_clarabel,
)
VARIANTS = {
    "plain": {},
    "l1": {"regulariser": cp.norm1},
    "elastic_net": {"regulariser": lambda w: cp.norm1(w) + cp.sum_squares(w) / 4},
    "norm": {"regulariser": lambda w: 2 * cp.norm2(w)},
    "prior_mean": {"regulariser": lambda w: cp.sum_squares(w - np.array([1, 1, -1, 0.5]))},
    "free_weight": {"regulariser": lambda w: cp.sum_squares(w[1:]) / 2},
    "squared": {"slack": "squared"},
    "weighted": {"sample_weight": np.array([0, 2, 1, 0, 0.5, 3])},
    "constrained": {"extra_constraints": lambda w: [w >= 0, cp.sum(w) >= 2]},
    "relaxed": {"relaxed": True},
    "mixed": {
        "regulariser": cp.norm1,
        "slack": "squared",
        "sample_weight": np.array([1, 0, 1e-3, 5, 1, 1]),
        "extra_constraints": lambda w: [w[0] <= 0.5],
    },
}
# In one, Clarabel cannot solve the lower bound's cone closely. In the other, OSQP cycles.
HARD_CASES = ("knapsack", "callback", "auto", "norm"), ("paths", "callback", "OSQP", "l1")


def cases():
    spaces = list(product(TASKS, KINDS))
    for number, (master, variant) in enumerate(product(MASTERS, VARIANTS)):
        if os.environ.get("QPMAXSUM_WHOLE_GRID"):
            chosen = [each for each in spaces if variant != "relaxed" or "cvxpy" in each]
        else:
            chosen = [("knapsack", "cvxpy") if variant == "relaxed" else spaces[number % 8]]
        yield from ((*space, master, variant) for space in chosen)


@pytest.mark.parametrize(("name", "kind", "master", "variant"), [*cases(), *HARD_CASES])
def test_a_fit_brackets_the_enumerated_qp(name, kind, master, variant):
    task, options = TASKS[name], dict(VARIANTS[variant])
    X, Y = task.data()
    optimum, weights = task.optimum(X, Y, 0.7, **options), options.pop("sample_weight", None)
    svm = qm.StructuredSVM(task.structure(kind), 0.7, master, tol=1e-4, **options)
    if master == "native" and "regulariser" in options:
        with pytest.raises(ValueError, match=r"regulariser|extra_constraints"):
            svm.fit(X, Y, weights)
    elif variant == "norm" and str(master).startswith(("OSQP", "HIGHS")):
        with pytest.raises(ValueError, match="cannot take this model"):
            svm.fit(X, Y)
    else:
        assert_brackets(svm.fit(X, Y, weights), optimum)


def test_relaxing_a_knapsack_raises_the_optimum_and_keeps_whole_predictions():
    task = TASKS["knapsack"]
    X, Y = task.data()
    svm = qm.StructuredSVM(task.structure("cvxpy"), relaxed=True).fit(X, Y)
    assert svm.lower_bound_ > 1.01 * task.optimum(X, Y)
    assert np.array_equal(svm.predict(X), [task.argmax(x, svm.coef_, None) for x in X])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("C", "scale"), [(1e-4, 1), (1e3, 1), (1, 1e-3), (1, [1e2, 1, 1e-2, 1])])
def test_extreme_prices_and_features(kind, C, scale):
    task = TASKS["knapsack"]
    X, Y = task.data(seed=1)
    X = [x * scale for x in X]
    svm = qm.StructuredSVM(task.structure(kind), C, tol=1e-4).fit(X, Y)
    assert_brackets(svm, task.optimum(X, Y, C), precision=1e-5)
    assert task.objective(X, Y, svm.coef_, C) <= svm.objective_ * (1 + 1e-9)


@pytest.mark.parametrize("relaxed", [False, True])
def test_max_sum_as_an_integer_program_has_the_max_sum_optimum(relaxed):
    rng, edges = np.random.default_rng(0), [(0, 1), (1, 2), (0, 2)]
    X, Y = list(rng.normal(size=(6, 3, 2))), list(rng.integers(3, size=(6, 3)))

    def labelings(x):
        y, pairs = cp.Variable((3, 3), boolean=True), [cp.Variable((3, 3), nonneg=True) for _ in x]
        constraints = [y.sum(axis=1) == 1]
        for (s, t), table in zip(edges, pairs, strict=True):
            constraints += [table.sum(axis=1) == y[s], table.sum(axis=0) == y[t]]
        return qm.Outputs(y, [y.T @ x, sum(pairs)], constraints)

    structure = qm.CvxpyStructure(labelings, lambda x, truth, y: 3 - cp.sum(cp.multiply(truth, y)))
    own = qm.StructuredSVM(structure, relaxed=relaxed, tol=1e-5).fit(X, [np.eye(3)[y] for y in Y])
    samples = [qm.Sample(x, edges) for x in X]
    built_in = qm.MaxSumSVM(fit_intercept=False, relaxed=relaxed, tol=1e-7).fit(samples, Y)
    assert_brackets(own, built_in.objective_, precision=2e-7)
    assert own.coef_[:6] == pytest.approx(built_in.unary_coef_.ravel(), abs=0.02)


@pytest.mark.parametrize("penalty", [1e9, 1e12, 1e20, 1e300])
def test_a_prediction_is_best_beside_a_huge_penalty(penalty):
    sizes = np.array([3, 5, 7, 4, 6, 2])

    def pack(x):
        take = cp.Variable(6, boolean=True)
        return qm.Outputs(take, features=x.T @ take, constraints={"van": sizes @ take <= 12})

    loads = np.array([load for load in product((0, 1), repeat=6) if sizes @ load <= 12])
    rng, weights = np.random.default_rng(0), np.array([2, 1, -1, -penalty])
    X = [np.c_[rng.normal(size=(6, 3)), np.eye(6)[index % 6]] for index in range(12)]
    predicted = qm.StructuredSVM(qm.CvxpyStructure(pack)).with_weights(weights).predict(X)
    assert np.array_equal(predicted, [loads[np.argmax(loads @ x @ weights)] for x in X])
