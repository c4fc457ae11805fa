"""A multiplier is a slope of the optimum in its row's right side, on a QP written independently."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from tests.reference_qp import all_rows, tiny_data

STEP, PRECISION = 1e-3, 2e-3
X, Y = tiny_data(1, sizes=(2, 3, 2, 2))
RADIUS = 0.4


def own(w):
    return [cp.norm(w.unary, "fro") <= RADIUS, w.intercept[0] >= 0.2, cp.norm1(w.intercept) <= 0.45]


@cache
def reference(with_own):
    """Problem 5 with every row, and parameters that make each row ask for more."""
    rows = list(all_rows(X, Y, 3))
    more = {"margin": [cp.Parameter(len(b)) for _, b in rows]}
    more |= {"supermodular": [cp.Parameter((2, 2))], "own": [cp.Parameter(3)]}
    w, xi = cp.Variable(18), cp.Variable(len(X))
    unary, g = cp.reshape(w[:9], (3, 3), order="C"), cp.reshape(w[9:], (3, 3), order="C")
    constraints = [z @ w >= b + more["margin"][j] - xi[j] for j, (z, b) in enumerate(rows)]
    constraints.append(g[:2, :2] + g[1:, 1:] - g[:2, 1:] - g[1:, :2] >= more["supermodular"][0])
    if with_own:
        constraints += [
            cp.norm(unary[:, :2], "fro") <= RADIUS - more["own"][0][0],
            unary[0, 2] >= 0.2 + more["own"][0][1],
            cp.norm1(unary[:, 2]) <= 0.45 - more["own"][0][2],
        ]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), constraints), more


@cache
def slopes(with_own, kind, block, place):
    problem, more = reference(with_own)
    optima = []
    for step in -STEP, 0, STEP:
        for parameter in problem.parameters():
            parameter.value = np.zeros(parameter.shape)
        more[kind][block].value[place] = step
        optima.append(problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10))
    return np.diff(optima) / STEP


@pytest.mark.parametrize(
    ("solver", "extra"),
    [(solver, None) for solver in ("native", "OSQP", "HIGHS", "CLARABEL")] + [("CLARABEL", own)],
)
def test_each_multiplier_lies_between_the_slopes(solver, extra):
    svm = qm.MaxSumSVM(constraint="supermodular", solver=solver, extra_constraints=extra)
    svm.set_params(tol=1e-7).fit(X, Y)
    found = {}
    for row in qm.duals.active_rows(svm).itertuples():
        place = int(np.ravel_multi_index(row.rival, [3] * len(row.rival)))
        found["margin", row.example, place] = row.multiplier
    for row in qm.duals.supermodularity(svm).itertuples():
        found["supermodular", 0, (row.first[0], row.second[0])] = row.price
    for place, multiplier in enumerate(svm.extra_duals_):
        found["own", 0, place] = float(multiplier)

    pinned = set()
    for row, multiplier in found.items():
        left, right = slopes(extra is not None, *row)
        assert left - PRECISION <= multiplier <= right + PRECISION, row
        if right - left < 10 * PRECISION and multiplier > 0.05:
            assert multiplier == pytest.approx((left + right) / 2, abs=PRECISION), row
            pinned.add(row[0])
    assert pinned == {"margin", "supermodular"} | ({"own"} if extra else set())


def test_a_repeated_row_leaves_a_range_of_multipliers():
    def solved(more):
        rows = qm.WorkingSet([[1.0], [1.0]], [1 + more, 1], [0, 0], C=10)
        return [qm.formulations.svm_primal(rows).solve(name) for name in ("HIGHS", "CLARABEL")]

    left, right = np.diff([solved(more)[0].value for more in (-STEP, 0, STEP)]) / STEP
    assert (left, right) == pytest.approx((0, 1), abs=PRECISION)
    for result in solved(0):
        assert left - PRECISION <= result.dual["margin"][1] <= right + PRECISION
