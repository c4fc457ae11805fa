"""Slack rescaling, the 1-norm and kernels."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles

import qpmaxsum as qm
from tests.reference_qp import (
    all_rows,
    assert_brackets,
    enumerated_optimum,
    table_constraints,
    tiny_data,
)

STEPS = [[0, 1, 2.5], [0.5, 0, 1], [2, 1, 0]]
REALS = [[0, 1, np.pi], [0.5, 0, 1], [2, 1, 0]]


def optimum(X, y, cost=None, rescale=False, l1=False, **form):
    rows = list(all_rows(X, y, 3, cost=cost))
    w = cp.Variable(rows[0][0].shape[1])
    hinges = sum(cp.max(b - cp.multiply(b if rescale else 1, z @ w)) for z, b in rows)
    objective = cp.Minimize((cp.norm1(w) if l1 else cp.sum_squares(w) / 2) + hinges)
    return cp.Problem(objective, table_constraints(w, 3, 1, **form)).solve(solver="CLARABEL")


@pytest.mark.parametrize("graph", ["chain", "loopy"])
@pytest.mark.parametrize("cost", [None, STEPS, REALS])
@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
def test_slack_rescaling_equals_its_enumerated_qp(graph, cost, solver):
    X, y = tiny_data(0, graph, sizes=(5, 1, 4, 3))
    X[0].edges[1] = X[0].edges[1, ::-1]
    svm = qm.MaxSumSVM(rescaling="slack", cost=cost, solver=solver, tol=1e-4).fit(X, y)
    expected = optimum(X, y, cost, rescale=True)
    assert_brackets(svm, expected)
    assert qm.formulations.svm_primal(svm.all_rows(X, y)).solve().value == pytest.approx(expected)


def test_slack_rescaling_takes_long_chains_but_no_large_grid():
    svm = qm.MaxSumSVM(0.1, rescaling="slack")
    assert svm.fit(*tiny_data(1, "chain", sizes=(40, 30))).status_ == "optimal"
    with pytest.raises(ValueError, match="cannot separate sample 0"):
        svm.fit([qm.Sample.grid(np.eye(5))], [np.eye(5)])


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize("form", [{}, {"pairwise": "symmetric"}, {"constraint": "supermodular"}])
def test_l1_equals_its_enumerated_lp_and_gives_exact_zeros(solver, form):
    X, y = tiny_data(2, n_features=6)
    svm = qm.MaxSumSVM(penalty="l1", solver=solver, tol=1e-4, **form).fit(X, y)
    assert_brackets(svm, optimum(X, y, l1=True, **form))
    assert 0 < np.count_nonzero(svm.unary_coef_) <= 0.7 * svm.unary_coef_.size
    assert qm.formulations.l1_lp(svm.all_rows(X, y)).solve().value == pytest.approx(
        svm.objective_, 1e-4
    )


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "native"},
        {"solver": "native", "cache_size": 1e-3, "constraint": "supermodular"},
        {"solver": "OSQP", "fit_intercept": False},
        {"algorithm": "frank_wolfe"},
    ],
)
def test_a_linear_kernel_equals_the_plain_model(options):
    X, y = tiny_data(3)
    form = {name: options[name] for name in ("constraint", "fit_intercept") if name in options}
    svm = qm.MaxSumSVM(0.3, kernel="linear", **options).fit(X, y)
    assert_brackets(svm, enumerated_optimum(X, y, 0.3, **form))
    plain = qm.MaxSumSVM(0.3, tol=1e-7, **form).fit(X, y)
    unary = svm.dual_coef_ @ svm.support_vectors_
    assert unary == pytest.approx(plain.unary_coef_, abs=0.1)
    assert svm.problem(X[0]).unary == pytest.approx(X[0].features @ unary.T + svm.intercept_)
    assert not hasattr(svm, "unary_coef_")


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
@pytest.mark.parametrize("kernel", ["polynomial", lambda a, b: (a @ b.T) ** 2])
def test_a_quadratic_kernel_equals_its_explicit_features(solver, kernel):
    X, y = tiny_data(4)
    squares = [np.einsum("ti,tj->tij", s.features, s.features).reshape(-1, 4) for s in X]
    expected = enumerated_optimum(
        [qm.Sample(f, s.edges) for f, s in zip(squares, X, strict=True)], y, 1.0
    )
    thin = (
        [qm.Sample(sparse.csr_array(s.features), s.edges) for s in X]
        if kernel == "polynomial"
        else X
    )
    svm = qm.MaxSumSVM(kernel=kernel, degree=2, gamma=1, coef0=0, solver=solver)
    assert_brackets(svm.fit(thin, y), expected)
    assert qm.formulations.factored_dual(svm, X, y).solve().value >= expected * (1 - 1e-7)


def test_a_gaussian_kernel_separates_circles_and_is_saved(tmp_path):
    X, y = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    svm = qm.MulticlassSVM(kernel="gaussian", gamma=2).fit(X[:300], y[:300])
    small = qm.MulticlassSVM(kernel="rbf", gamma=2, cache_size=0.2).fit(X[:300], y[:300])
    assert small.objective_ == pytest.approx(svm.objective_, rel=1e-3)
    assert svm.score(X[300:], y[300:]) == 1
    assert svm.set_params(warm_start=True).fit(X[:300], y[:300]).n_iter_ < small.n_iter_
    qm.save(svm, tmp_path / "model")
    for copy in qm.load(tmp_path / "model"), pickle.loads(pickle.dumps(svm)):
        assert np.array_equal(copy.decision_function(X), svm.decision_function(X))


@pytest.mark.parametrize("options", [{"solver": "native"}, {"algorithm": "one_slack"}])
def test_a_warm_kernel_fit_starts_from_both_bounds(options):
    X, y = tiny_data(0, "chain")
    svm = qm.MaxSumSVM(kernel="gaussian", warm_start=True, **options).fit(X, y)
    objective = svm.objective_
    assert (svm.fit(X, y).n_iter_, svm.objective_) == (1, pytest.approx(objective))


def test_a_callable_kernel_is_checked_and_not_saved(tmp_path):
    X, y = tiny_data(5)
    for solver in "native", "auto":
        with pytest.raises(ValueError, match="positive semidefinite"):
            qm.MaxSumSVM(kernel=lambda a, b: -a @ b.T, solver=solver).fit(X, y)
    with pytest.raises(ValueError, match="callable kernel"):
        qm.save(qm.MaxSumSVM(kernel=lambda a, b: a @ b.T).fit(X, y), tmp_path / "model")


def test_slack_rescaling_sees_an_ordinary_cost_beside_a_huge_one():
    cost = [[0, 1e15, 0], [1, 0, 0], [2, 0, 0]]
    svm = qm.MaxSumSVM(rescaling="slack", cost=cost, labels=[0, 1, 2], fit_intercept=False)
    # Without features no weights help, so the optimum is the largest loss.
    svm.set_params(pairwise=None).fit([qm.Sample.chain(np.zeros((3, 1)))], [[2, 2, 1]])
    assert svm.objective_ == pytest.approx(5)
