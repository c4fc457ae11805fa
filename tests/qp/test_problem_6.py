"""Learning with strictly trivial equivalents."""

import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.model import dataset
from tests.reference_qp import (
    MASTERS,
    assert_brackets,
    enumerated_optimum,
    planted_data,
    strictly_trivial_optimum,
    tiny_data,
)

CASES = [
    (planted_data(0, "loopy", n_samples=4), 10.0),
    (tiny_data(1, edge_features=2), 1.0),
    (tiny_data(2, "chain"), 100.0),
]


@pytest.mark.parametrize("solver", MASTERS)
@pytest.mark.parametrize(("data", "C"), CASES)
def test_every_master_brackets_the_fully_written_qp(solver, data, C):
    svm = qm.MaxSumSVM(C, constraint="strictly_trivial", labels=range(3), solver=solver, tol=1e-4)
    assert_brackets(svm.fit(*data), strictly_trivial_optimum(*data, C))


@pytest.mark.parametrize("solver", ["OSQP", "HIGHS", "CLARABEL", "auto"])
@pytest.mark.parametrize(("data", "C"), CASES)
def test_potentials_left_out_of_the_norm(solver, data, C):
    svm = qm.MaxSumSVM(
        C,
        constraint="strictly_trivial",
        labels=range(3),
        regularise_potentials=False,
        solver=solver,
    )
    optimum = strictly_trivial_optimum(*data, C, regularise_potentials=False)
    assert_brackets(svm.fit(*data), optimum, precision=1e-5)
    assert svm.working_set_.dual_residual < 1e-6
    with pytest.raises(ValueError, match="need a cvxpy solver"):
        svm.set_params(solver="native").fit(*data)


@pytest.mark.parametrize("build", [qm.formulations.svm_primal, qm.formulations.svm_dual])
def test_the_librarys_fully_written_qps(build, monkeypatch):
    monkeypatch.setattr(dataset, "_FACTORS_PER_BATCH", 12)
    X, y = tiny_data(3)
    for in_norm in True, False:
        svm = qm.MaxSumSVM(5.0, constraint="strictly_trivial", regularise_potentials=in_norm)
        expected = strictly_trivial_optimum(X, y, 5.0, regularise_potentials=in_norm)
        assert build(svm.all_rows(X, y)).solve().value == pytest.approx(expected)
    rows = qm.MaxSumSVM(constraint="supermodular").all_rows(X, y)
    expected = enumerated_optimum(X, y, 1.0, constraint="supermodular")
    assert build(rows).solve().value == pytest.approx(expected)


@pytest.mark.parametrize("C", [1.0, 30.0, 1000.0])
def test_the_slacks_bound_the_number_of_wrong_examples(C):
    X, y = planted_data(4, "chain")
    y[0] = (y[0] + 1) % 3
    svm = qm.MaxSumSVM(C, constraint="strictly_trivial", tol=1e-6).fit(X, y)
    slacks = qm.formulations.svm_primal(svm.working_set_).solve().primal["slacks"]
    wrong = np.array([(found != true).any() for found, true in zip(svm.predict(X), y, strict=True)])
    assert (slacks[wrong] >= 1 - 1e-4).all()
    assert wrong.sum() <= slacks.sum() + 1e-4 <= svm.objective_ / C + 1e-4
