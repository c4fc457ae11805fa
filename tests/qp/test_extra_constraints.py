"""Users' own convex constraints, through the driver."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from tests.reference_qp import assert_brackets, enumerated_optimum, flat_weights, tiny_data


def signs(w):
    return [w.unary >= 0]


def away_from_zero(w):
    return [w.intercept[0] - w.intercept[1] == 1, w.pairwise[0][0, 1] >= 0.5]


def cones(w):
    return [cp.norm(w.pairwise[0], "fro") <= 0.3, cp.log_sum_exp(w.intercept) <= 0.5]


def with_a_variable(w):
    size = cp.Variable()
    return [cp.abs(w.unary) <= size, size <= 0.1]


@pytest.mark.parametrize(
    ("extra", "solver"),
    [(signs, "OSQP"), (signs, "HIGHS"), (away_from_zero, "OSQP"), (cones, "SCS")]
    + [(extra, "auto") for extra in (signs, away_from_zero, cones, with_a_variable)],
)
@pytest.mark.parametrize("form", [{}, {"constraint": "supermodular", "pairwise": "symmetric"}])
def test_the_driver_brackets_the_constrained_qp(extra, solver, form):
    X, y = tiny_data(0)
    optimum = enumerated_optimum(X, y, 1.0, extra=extra, **form)
    assert optimum > 1.001 * enumerated_optimum(X, y, 1.0, **form)
    svm = qm.MaxSumSVM(extra_constraints=extra, solver=solver, tol=1e-4, **form).fit(X, y)
    assert_brackets(svm, optimum)
    assert qm.formulations.svm_primal(svm.all_rows(X, y)).solve().value == pytest.approx(optimum)


def test_the_weights_are_the_projection_and_the_multiplier_is_the_rest():
    svm = qm.MaxSumSVM(extra_constraints=signs, fit_intercept=False, tol=1e-6).fit(*tiny_data(1))
    v = svm.working_set_.weights
    assert v[:6].min() < -0.01
    assert flat_weights(svm) == pytest.approx(np.append(np.maximum(v[:6], 0), v[6:]), abs=2e-3)
    assert svm.extra_duals_[0].ravel() == pytest.approx(np.maximum(-v[:6], 0), abs=1e-5)
    assert svm.unary_coef_.min() >= -1e-9


def test_a_warm_start_follows_a_change_of_constraints():
    X, y = tiny_data(2)
    svm = qm.MaxSumSVM(warm_start=True)
    for extra in cones, None, away_from_zero:
        svm.set_params(extra_constraints=extra).fit(X, y)
        assert_brackets(svm, enumerated_optimum(X, y, 1.0, extra=extra))


def test_weights_far_outside_a_cone_are_projected():
    images, masks = qm.datasets.make_landscapes(6, (20, 30))
    X = [qm.Sample.grid(image) for image in images]
    svm = qm.MaxSumSVM(constraint="supermodular", tol=1e-5, warm_start=True).fit(X, masks)
    assert np.linalg.norm(svm.unary_coef_) > 6
    svm.set_params(
        extra_constraints=lambda w: [cp.norm(w.unary, "fro") <= 5, w.pairwise[0] == w.pairwise[0].T]
    ).fit(X, masks)
    assert svm.status_ == "optimal"
    assert np.linalg.norm(svm.unary_coef_) <= 5 + 1e-7


@pytest.mark.parametrize(
    ("extra", "solver", "message"),
    [
        (cones, "native", "need a cvxpy solver"),
        (cones, "OSQP", "OSQP cannot take this model"),
        (lambda w: [cp.norm(w.unary) >= 1], "auto", "constraint 0 is not convex"),
        (lambda w: [w.intercept == cp.Variable(3, integer=True)], "auto", "not convex"),
        (lambda w: [w.unary >= 1, w.unary <= 0], "auto", "infeasible"),
        (lambda w: [True], "auto", "item 0 is of type bool"),
        ([], "auto", "must be a function"),
    ],
)
def test_errors_name_the_cause(extra, solver, message):
    with pytest.raises(ValueError, match=message):
        qm.MaxSumSVM(extra_constraints=extra, solver=solver).fit(*tiny_data(0))


def test_pickling_and_saving_drop_the_function_and_a_refit_says_so(tmp_path):
    X, y = tiny_data(3)
    svm = qm.MaxSumSVM(extra_constraints=lambda w: [w.unary >= 0]).fit(X, y)
    qm.save(svm, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(svm)), qm.load(tmp_path / "model"):
        assert copy.score(X, y) == svm.score(X, y)
        with pytest.raises(ValueError, match="dropped"):
            copy.fit(X, y)
    assert callable(svm.extra_constraints)
