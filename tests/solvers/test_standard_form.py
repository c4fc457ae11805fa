"""The matrices pose the model's problem, and their solution maps back to its names."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import qpmaxsum as qm
from qpmaxsum.formulations import Model
from tests.solvers.random_models import KINDS, TIGHT, random_model


def solve_matrices(form):
    x = cp.Variable(len(form.q), bounds=[form.lb, form.ub])
    rows = {"z": form.G @ x <= form.h, "y": form.A @ x == form.b}
    objective = cp.Minimize(cp.quad_form(x, cp.psd_wrap(form.P)) / 2 + form.q @ x)
    result = Model(objective, rows).solve("CLARABEL", **TIGHT)
    return x.value, result.dual["z"], result.dual["y"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_matrices_have_the_models_solution_and_multipliers(seed, kind):
    model = random_model(seed, kind)
    form, result = model.standard_form(), model.solve("CLARABEL", **TIGHT)
    x, z, y = solve_matrices(form)
    assert form.value(x) == pytest.approx(result.value, abs=1e-6)
    assert form.columns.is_auxiliary.any() == (kind == "piecewise")
    for found, expected in (form.primal(x), result.primal), (form.dual(z, y), result.dual):
        assert {name: v.shape for name, v in found.items()} == {
            name: v.shape for name, v in expected.items()
        }
    for name, values in form.primal(x).items():
        np.testing.assert_allclose(values, result.primal[name], atol=1e-3)
    for name in "mixed", "total", "floor":
        np.testing.assert_allclose(form.dual(z, y)[name], result.dual[name], atol=1e-3)


def test_a_small_model_written_out():
    x, n = cp.Variable((2, 2), name="x", nonneg=True), cp.Variable(name="n", boolean=True)
    limit = cp.Parameter(value=3.0)
    rows = {"cap": x[0] + n <= limit**2, "tie": x[1, 0] == 2 * n + 1}
    model = Model(cp.Maximize(x[0, 1] - cp.square(x[1, 0] - 2)), rows)
    form = model.standard_form()
    assert list(form.columns) == ["x[0,0]", "x[0,1]", "x[1,0]", "x[1,1]", "n"]
    assert (list(form.inequalities), form.equations[-1]) == (["cap[0]", "cap[1]"], "tie")
    assert form.columns.locate(2) == ("x", (1, 0))
    assert form.P.toarray().tolist() == np.diag([0, 0, 2, 0, 0]).tolist()
    assert (form.q.tolist(), form.r, form.maximises) == ([0, -1, -4, 0, 0], 4, True)
    assert form.G.toarray().tolist() == [[1, 0, 0, 0, 1], [0, 1, 0, 0, 1]]
    assert (form.A.toarray().tolist(), form.b.tolist()) == ([[0, 0, 1, 0, -2]], [1])
    assert (form.lb.tolist(), form.ub.tolist()) == ([0] * 5, [np.inf] * 4 + [1])
    assert form.is_integer.tolist() == [False] * 4 + [True]
    assert form.h.tolist() == [9, 9]
    limit.value = 2.0
    assert model.standard_form().h.tolist() == [4, 4]


def test_the_svm_has_the_textbooks_hessian():
    z = np.random.default_rng(0).normal(size=(5, 3))
    model = qm.formulations.svm_primal(qm.WorkingSet(z, np.ones(5), [-1, 0, 0, 1, 1], 2.0))
    assert model.standard_form().P.toarray().tolist() == np.diag([1, 1, 1, 0, 0]).tolist()


TARGET = np.array([[1.0, -2, 3], [4, 5, -6], [0.5, 8, 2]])


@pytest.mark.parametrize(
    "declared",
    [
        {"symmetric": True},
        {"diag": True},
        {"sparsity": ([0, 2], [1, 2])},
        {"bounds": [cp.Parameter(value=-1.0), 2]},
        {"bounds": [None, TARGET.T]},
        {"nonpos": True},
    ],
)
@pytest.mark.filterwarnings("ignore:.*sparse")
def test_declared_structure_is_kept(declared):
    x = cp.Variable((3, 3), name="x", **declared)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - TARGET)))
    form = Model(problem.objective, {}).standard_form()
    assert form.value(solve_matrices(form)[0]) == pytest.approx(problem.solve("CLARABEL"))


@pytest.mark.parametrize(
    "term",
    [
        cp.norm_inf,
        lambda x: cp.sum_largest(x, 2),
        lambda x: -cp.min(x) - cp.sum(cp.minimum(x, 1)),
        lambda x: cp.norm1(cp.cumsum(x, axis=1)),
        lambda x: cp.sum_squares(cp.cumsum(x, axis=0)),
        lambda x: cp.tv(x[0]) + cp.quad_over_lin(x, 4),
        lambda x: np.arange(3) @ cp.sum_squares(x, axis=1),
        lambda x: cp.sum(cp.power(x, 1)) + cp.sum_squares(x[:0]),
        lambda x: cp.dotsort(x[1], np.array([1.0, 2])),
    ],
)
def test_each_atom_keeps_its_optimum(term):
    x = cp.Variable((3, 3), name="x")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - TARGET) + term(x)))
    value = problem.solve("CLARABEL")
    form = Model(problem.objective, {}).standard_form()
    assert form.value(solve_matrices(form)[0]) == pytest.approx(value)


def test_memory_follows_the_nonzeros():
    n = 60_000
    x = cp.Variable(n, name="x")
    rows = {"chain": sparse.eye_array(n, k=1) @ x <= x}
    model = Model(cp.Minimize(cp.sum_squares(x[1:] - x[:-1])), rows)
    tracemalloc.start()
    form = model.standard_form()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (form.P.nnz, form.G.nnz) == (3 * n - 2, 2 * n - 1)
    assert peak < 1000 * n


def test_other_models_are_refused_with_the_reason():
    x = cp.Variable(2, name="x")
    for objective, rows, reason in [
        (cp.sum(x), {"ball": cp.norm(x) <= 1}, "'ball' is conic"),
        (cp.sum(x), {"cone": cp.SOC(x[0], x)}, "'cone' is conic"),
        (cp.sum(x), {"hole": cp.abs(x) >= 1}, "'hole' is not convex"),
        (cp.log_sum_exp(x), {}, "objective is conic"),
        (-cp.sum_squares(x), {}, "objective is not convex"),
        (cp.trace(cp.Variable((2, 2), name="S", PSD=True)), {}, "'S' is conic"),
        (cp.Parameter(2, name="c") @ x, {}, "'c' has no value"),
    ]:
        with pytest.raises(ValueError, match=reason):
            Model(cp.Minimize(objective), rows).standard_form()
