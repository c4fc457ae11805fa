"""Users' regularisers, squared slacks and sample weights bracket their QPs, written out."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm
from tests.reference_qp import MASTERS, all_rows, flat_weights, tiny_data

X, Y = tiny_data(0)
WEIGHTS = np.array([2.0, 0.0, 0.5, 1.0])
# Each takes the weights of the features and the intercept, (3, 3), and the table.
PENALTIES = {
    "elastic net": lambda u, t: cp.sum(cp.abs(u)) + cp.sum(cp.abs(t)) + cp.sum_squares(u),
    "group norms": lambda u, t: cp.sum(cp.norm(u, 2, axis=0)) + cp.norm(t, "fro"),
    "prior mean": lambda u, t: cp.sum_squares(u - 1) + cp.sum_squares(t - np.eye(3)),
    "free intercept": lambda u, t: cp.sum_squares(u[:, :2]) + cp.sum_squares(t),
    "free differences": lambda u, t: cp.sum_squares(u[:, 1:] - u[:, :1]) + cp.sum_squares(t),
    "on its domain's edge": lambda u, t: cp.sum_squares(u) + cp.sum(cp.power(t, 1.5) + 3 * t),
    "with a low minimum": lambda u, t: 1e-5 * half_squared_norm(u, t) + (u[0, 0] - u[1, 0]) / 10,
    "negative entropy": lambda u, t: cp.sum_squares(u) - cp.sum(cp.entr(t)),
}


def half_squared_norm(unary, table):
    return (cp.sum_squares(unary) + cp.sum_squares(table)) / 2


def optimum(penalty=half_squared_norm, power=1, weights=np.ones(4), C=1.0):  # noqa: B008
    unary, table, xi = cp.Variable((3, 3)), cp.Variable((3, 3)), cp.Variable(4)
    w = cp.hstack([cp.vec(unary, "C"), cp.vec(table, "C")])
    rows = [z @ w >= b - xi[j] for j, (z, b) in enumerate(all_rows(X, Y, 3))]
    objective = penalty(unary, table) + C * weights @ xi**power
    return cp.Problem(cp.Minimize(objective), rows).solve(solver="CLARABEL")


def on_parts(penalty):
    return lambda w: penalty(cp.hstack([w.unary, w.intercept[:, None]]), w.pairwise[0])


def assert_brackets(svm, value):
    assert svm.status_ == "optimal"
    assert svm.lower_bound_ - 1e-6 <= value <= svm.objective_ + 1e-6
    assert svm.objective_ - svm.lower_bound_ <= 2 * svm.tol * abs(value)


@pytest.mark.filterwarnings("ignore:invalid value encountered in power")
@pytest.mark.parametrize("slack", ["linear", "squared"])
@pytest.mark.parametrize("name", PENALTIES)
def test_a_regulariser(name, slack):
    svm = qm.MaxSumSVM(regulariser=on_parts(PENALTIES[name]), slack=slack, tol=1e-4)
    value = optimum(PENALTIES[name], 1 + (slack == "squared"), WEIGHTS)
    assert_brackets(svm.fit(X, Y, sample_weight=WEIGHTS), value)
    every = svm.all_rows(X, Y, sample_weight=WEIGHTS)
    assert qm.formulations.svm_primal(every).solve().value == pytest.approx(value, rel=1e-5)


def test_a_regulariser_takes_the_whole_vector_too():
    svm = qm.MaxSumSVM(regulariser=cp.norm1, pairwise="symmetric", tol=1e-5).fit(X, Y)
    assert_brackets(
        svm, qm.MaxSumSVM(penalty="l1", pairwise="symmetric", tol=1e-7).fit(X, Y).objective_
    )


def test_weights_that_a_regulariser_leaves_out_have_a_residual():
    svm = qm.MaxSumSVM(regulariser=on_parts(PENALTIES["free intercept"])).fit(X, Y)
    rows = svm.working_set_
    assert rows.dual_residual == pytest.approx(np.abs(rows.weights[[2, 5, 8]]).max())
    # Multipliers that pull on a free weight prove nothing.
    lopsided = rows.with_multipliers(np.arange(len(rows)) ** 3.0, rows.solution)
    assert lopsided.dual_residual > 0.01
    assert lopsided.lower_bound <= 1e-6


@pytest.mark.parametrize("solver", [*MASTERS, "HIGHS-WARM", "OSQP-WARM"])
@pytest.mark.parametrize("C", [0.1, 10.0])
def test_squared_slacks_with_sample_weights(solver, C):
    svm = qm.MaxSumSVM(C, slack="squared", solver=solver, tol=1e-4).fit(X, Y, WEIGHTS)
    value = optimum(power=2, weights=WEIGHTS, C=C)
    assert_brackets(svm, value)
    dual = qm.formulations.svm_dual(svm.all_rows(X, Y, WEIGHTS))
    assert dual.solve().value == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize("options", [{"constraint": "strictly_trivial"}, {"kernel": "gaussian"}])
def test_the_native_masters_agree_with_the_model_on_squared_slacks(options):
    svm = qm.MaxSumSVM(slack="squared", solver="native", tol=1e-4, **options).fit(X, Y, WEIGHTS)
    assert_brackets(svm, qm.formulations.svm_primal(svm.all_rows(X, Y, WEIGHTS)).solve().value)


@pytest.mark.parametrize("algorithm", ["cutting_plane", "one_slack", "frank_wolfe"])
def test_sample_weights(algorithm):
    svm = qm.MaxSumSVM(algorithm=algorithm, tol=1e-2).fit(X, Y, sample_weight=WEIGHTS)
    assert_brackets(svm, optimum(weights=WEIGHTS))


def test_a_weight_of_two_is_a_repeated_sample():
    svm = qm.MaxSumSVM(class_weight="balanced", tol=1e-9)
    repeated = flat_weights(svm.fit([X[0], *X], [Y[0], *Y]))
    assert flat_weights(svm.fit(X, Y, [2, 1, 1, 1])) == pytest.approx(repeated, abs=1e-3)


@pytest.mark.parametrize("solver", ["auto", "HIGHS"])
@pytest.mark.parametrize("limit", [-10, -1e3, -1e5])
def test_a_constant_from_a_constraint_does_not_count_toward_tol(limit, solver):
    rng = np.random.default_rng(1)
    y = [np.sort(rng.integers(3, size=5)) for _ in range(6)]
    samples = [qm.Sample.chain(np.eye(3)[each] + rng.normal(0, 0.5, (5, 3))) for each in y]
    svm = qm.MaxSumSVM(solver=solver, extra_constraints=lambda w: [w.pairwise[0][2, 0] <= limit])
    last = list(svm.rounds(samples, y))[-1]
    # Those labelings that use the forbidden pair never matter, so the rest is a QP of its own.
    w, xi = cp.Variable(21), cp.Variable(6)
    rows = [
        z[z[:, 18] == 0] @ w >= b[z[:, 18] == 0] - xi[j]
        for j, (z, b) in enumerate(all_rows(samples, y, 3))
    ]
    rest = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), rows).solve("CLARABEL")
    assert (last.status, last.floor) == ("optimal", pytest.approx(limit**2 / 2, rel=1e-8))
    assert svm.lower_bound_ - limit**2 / 2 <= rest + 1e-4
    assert rest - 1e-4 <= svm.objective_ - limit**2 / 2 <= 1.01 * rest


@pytest.mark.parametrize("estimator", [qm.MaxSumSVM, qm.MaxSumCRF])
def test_an_objective_that_overflows_is_refused(estimator):
    with pytest.raises(ValueError, match="too large"):
        estimator(C=1e308).fit(X, Y)


@pytest.mark.parametrize("solver", ["auto", "native"])
def test_a_kernel_on_features_of_very_different_sizes_keeps_true_bounds(solver):
    from benchmarks.soundness.kernels import fault_of

    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(8, 2)) * [3e-4, 4e4], np.arange(8) % 2
    svm = qm.MulticlassSVM(kernel="polynomial", gamma=0.5, solver=solver, max_iter=10)
    with pytest.warns(ConvergenceWarning):
        svm.fit(rows, y)
    assert fault_of(svm, [], rows, y, rows) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regulariser": lambda w: -cp.sum_squares(w.unary)}, "not convex"),
        ({"regulariser": lambda w: cp.abs(w.unary)}, "scalar"),
        ({"regulariser": lambda w: cp.sum(w.unary)}, "no minimum"),
        ({"regulariser": lambda w: cp.sum_squares(w.unary - cp.Variable())}, "weights alone"),
        ({"regulariser": "l1"}, "must be a function"),
        ({"regulariser": on_parts(half_squared_norm), "solver": "native"}, "need a cvxpy solver"),
        ({"regulariser": on_parts(half_squared_norm), "algorithm": "smo"}, "cannot take"),
        ({"slack": "squared", "algorithm": "one_slack"}, "use 'cutting_plane'"),
        ({"slack": "square"}, "not one of"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        qm.MaxSumSVM(**options).fit(X, Y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 1], "has 2"), ([1, -1, 1, 1], "sample 1"), ([0] * 4, "zero"), ([1, 1, np.nan, 1], "e 2")],
)
def test_bad_sample_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        qm.MaxSumSVM().fit(X, Y, sample_weight=weights)
