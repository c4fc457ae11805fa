"""Strong duality, and results that can be checked."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import qpmaxsum as qm
from qpmaxsum import formulations
from qpmaxsum.solvers.residuals import kkt_residuals
from tests.problems import frustrated_triangle, grid_problem, random_case
from tests.reference_qp import all_rows, enumerated_optimum, tiny_data


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), forbid=st.sampled_from([0, 0.1]))
def test_the_lp_equals_the_minimal_height_and_its_multipliers_attain_it(seed, forbid):
    case = random_case(seed, forbid=forbid)
    assume(case.optimum() > -np.inf)
    problem = case.problem
    relaxation = formulations.lp_relaxation(problem).solve()
    height = formulations.min_height(problem).solve()
    assert height.value == pytest.approx(relaxation.value)
    for potentials in relaxation.dual["marginalisation"], height.primal["potentials"]:
        assert problem.transform(potentials).height() == pytest.approx(relaxation.value)
    assert max(*relaxation.residuals.values(), *height.residuals.values()) < 1e-6
    assert formulations.integer_program(problem).solve().value == pytest.approx(case.optimum())


@pytest.mark.parametrize("solver", ["HIGHS", "CLARABEL", "scipy"])
def test_a_frustrated_triangle_has_a_gap(solver):
    result = formulations.lp_relaxation(frustrated_triangle()).solve(solver)
    assert (result.status, result.value) == ("optimal", pytest.approx(3))
    assert result.primal["marginals"][:6] == pytest.approx(0.5, abs=1e-6)
    assert formulations.integer_program(frustrated_triangle()).solve().value == pytest.approx(2)


@pytest.mark.parametrize("solver", ["CLARABEL", "OSQP", "HIGHS"])
def test_the_qp_equals_its_dual(solver):
    X, y = tiny_data(0, sizes=(2, 3))
    z, b = zip(*all_rows(X, y, 3), strict=True)
    rows = qm.WorkingSet(np.vstack(z), np.hstack(b), np.repeat([0, 1], [9, 27]), C=0.5)
    primal = formulations.svm_primal(rows).solve(solver)
    dual = formulations.svm_dual(rows).solve(solver)
    assert primal.value == pytest.approx(enumerated_optimum(X, y, 0.5), rel=1e-4)
    assert dual.value == pytest.approx(primal.value, rel=1e-4)
    assert dual.primal["multipliers"] @ rows.z == pytest.approx(primal.primal["weights"], abs=1e-3)
    assert dual.dual["budget"] == pytest.approx(primal.primal["slacks"], abs=1e-3)
    assert max(*primal.residuals.values(), *dual.residuals.values()) < 1e-3


def test_a_fits_working_set_gives_its_bounds():
    svm = qm.MaxSumSVM(constraint="supermodular", solver="native", tol=1e-6).fit(*tiny_data(1))
    for build in formulations.svm_primal, formulations.svm_dual:
        assert build(svm.working_set_).solve().value == pytest.approx(svm.objective_, rel=2e-6)


def test_a_result_is_a_frozen_copy():
    model = formulations.lp_relaxation(frustrated_triangle())
    result = model.solve()
    model.variables["marginals"].value = np.zeros(18)
    assert result.primal["marginals"].sum() == pytest.approx(6)
    with pytest.raises(ValueError, match="read-only"):
        result.dual["normalisation"][0] = 0
    with pytest.raises(TypeError):
        result.primal["marginals"] = None
    assert list(result.timings) == ["build", "compile", "solve"]
    assert pickle.loads(pickle.dumps(result)).residuals == result.residuals
    assert kkt_residuals(model.problem)["primal"] == pytest.approx(1)


def test_a_solver_that_fails_gives_no_values():
    impossible = qm.MaxSumProblem(np.zeros((2, 1)), [(0, 1)], [[-np.inf]])
    limited = grid_problem(0, 8, np.random.default_rng(0).normal(size=(3, 3)))
    for problem, options, status in [
        (impossible, {}, "infeasible"),
        (limited, {"time_limit": 1e-9}, "user_limit"),
    ]:
        with pytest.warns(formulations.SolverWarning, match=status):
            result = formulations.lp_relaxation(problem).solve("HIGHS", **options)
        assert np.isnan(result.value)
        assert result.primal == result.dual == {}


@pytest.mark.parametrize(("n_nodes", "solver"), [(20, "HIGHS"), (40, "CLARABEL")])
def test_the_relaxation_of_a_dense_graph_goes_to_the_interior_point_method(n_nodes, solver):
    edges = np.column_stack(np.triu_indices(n_nodes, 1))
    problem = qm.MaxSumProblem(np.zeros((n_nodes, 2)), edges, 1 - np.eye(2))
    result = qm.formulations.lp_relaxation(problem).solve()
    assert (result.solver, result.value) == (solver, pytest.approx(len(edges)))
