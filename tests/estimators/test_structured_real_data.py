"""A part of the knapsack data, against one compact QP."""

import cvxpy as cp
import pytest

import qpmaxsum as qm
from benchmarks import data
from benchmarks.structures import CAPACITY, Knapsack
from tests.reference_qp import assert_brackets


@pytest.mark.skipif(not data.FOLDER.is_dir(), reason="the real data sets are absent")
def test_the_relaxed_knapsack_has_the_optimum_of_the_compact_qp():
    task = Knapsack()
    X, Y = task.days[:30], task.best[:30]
    w, price, slacks = cp.Variable(9), cp.Variable(len(X), nonneg=True), []
    for day, ((features, values), truth) in enumerate(zip(X, Y, strict=True)):
        # By LP duality, the relaxed maximum is a minimum over the price of room.
        gains = features @ w - values / 100
        most = CAPACITY * price[day] + cp.sum(cp.pos(gains - price[day] * task.sizes))
        slacks.append(most - truth @ gains)
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 0.1 * sum(slacks))).solve("CLARABEL")
    svm = qm.StructuredSVM(qm.CvxpyStructure(task.outputs, task.regret), 0.1, relaxed=True)
    assert_brackets(svm.fit(X, Y), optimum)
