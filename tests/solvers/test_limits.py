"""A solver that stops at a limit says which, and hands over only what it really had."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.formulations import Model, SolverWarning, lp_relaxation
from tests.problems import grid_problem

RNG = np.random.default_rng(0)
A, B, SIZES = RNG.normal(size=(60, 40)), RNG.uniform(1, 2, 60), RNG.integers(1, 100, (4, 30))


def lp():
    x = cp.Variable(40, name="x")
    return Model(cp.Maximize(A.sum(axis=0) @ x + x[0]), {"rows": A @ x <= B, "low": x >= -1})


def qp():
    x = cp.Variable(40, name="x")
    return Model(cp.Minimize(cp.sum_squares(x - 3)), {"rows": A @ x <= B})


def knapsack():
    x = cp.Variable(30, name="x", boolean=True)
    return Model(cp.Maximize(SIZES.sum(axis=0) @ x), {"rows": SIZES @ x <= SIZES.sum(axis=1) // 2})


def market_split():
    model = knapsack()
    model.constraints["rows"] = SIZES @ model.variables["x"] == SIZES.sum(axis=1) // 2
    return model


def stopped(model, solver, options):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    with pytest.warns(SolverWarning, match="reached its limit") as caught:
        result = model.solve(solver, **options)
    assert str(caught[0].message) == result.message
    return result


@pytest.mark.parametrize(
    ("build", "solver", "option", "value", "kind"),
    [
        (qp, "OSQP", "max_iter", 3, "iterations"),
        (qp, "OSQP", "time_limit", 1e-9, "time"),
        (qp, "CLARABEL", "max_iter", 2, "iterations"),
        (qp, "CLARABEL", "time_limit", 1e-9, "time"),
        (qp, "SCS", "max_iters", 10, "iterations"),
        (qp, "SCS", "time_limit_secs", 1e-9, "time"),
        (qp, "HIGHS", "qp_iteration_limit", 2, "iterations"),
        (lp, "HIGHS", "simplex_iteration_limit", 2, "iterations"),
        (lp, "HIGHS", "time_limit", 1e-9, "time"),
        (knapsack, "HIGHS", "mip_max_nodes", 1, "nodes"),
        (knapsack, "HIGHS", "mip_max_improving_sols", 1, "solutions"),
        (knapsack, "SCIP", "limits/nodes", 1, "nodes"),
        (knapsack, "SCIP", "limits/solutions", 1, "solutions"),
        (knapsack, "SCIP", "limits/time", 1e-9, "time"),
    ],
)
def test_the_limit_and_its_option_are_named(build, solver, option, value, kind):
    model = build()
    result = stopped(model, solver, {option: value})
    assert result.limit == kind
    assert option in result.message
    assert result.status != "solver_error"
    iterate = result.last_iterate
    assert ("result.last_iterate" in result.message) == (iterate is not None)
    if iterate is not None:
        assert iterate.status == "last_iterate"
        model.variables["x"].save_value(iterate.primal["x"])
        assert iterate.value == pytest.approx(model.objective.value)
        violation = max(each.expr.value.max(initial=0) for each in model.constraints.values())
        assert iterate.residuals["primal"] == pytest.approx(violation, abs=1e-9)


def test_iterates_approach_the_optimum():
    optimum = qp().solve()
    assert optimum.limit is optimum.last_iterate is None
    iterates = [stopped(qp(), "CLARABEL", {"max_iter": n}).last_iterate for n in (1, 3, 6)]
    for part, name in ("primal", "x"), ("dual", "rows"):
        best = getattr(optimum, part)[name]
        errors = [np.abs(getattr(each, part)[name] - best).max() for each in iterates]
        assert errors[0] > errors[1] > errors[2]
    assert not qm.duals.kkt(qp(), iterates[0])["holds"].all()


@pytest.mark.parametrize(
    ("build", "solver", "options"),
    [
        (market_split, "HIGHS", {"mip_max_nodes": 1}),
        (market_split, "SCIP", {"scip_params": {"limits/nodes": 1}}),
        (lambda: lp_relaxation(grid_problem(0, 8, A[:3, :3])), "HIGHS", {"time_limit": 1e-9}),
        (lp, "HIGHS", {"time_limit": 1e-9, "presolve": "off"}),
    ],
)
def test_zeros_are_not_passed_off_as_an_iterate(build, solver, options):
    model = build()
    result = stopped(model, solver, options)
    assert (result.status, result.last_iterate) == ("user_limit", None)
    assert all(each.value is None for each in model.variables.values())


def test_a_missing_value_says_why():
    result = pickle.loads(pickle.dumps(stopped(qp(), "OSQP", {"max_iter": 3})))
    assert result.primal == result.dual == {}
    assert np.isnan(result.value)
    assert result.primal.get("x") is None
    for values in result.primal, result.dual:
        with pytest.raises(KeyError, match=r"iterations.*max_iter.*last_iterate"):
            values["x"]
    with pytest.raises(KeyError, match="the names are 'x'"):
        qp().solve().primal["y"]
    x = cp.Variable(name="x", integer=True)
    with pytest.raises(KeyError, match="integer program"):
        Model(cp.Minimize(x), {"low": x >= 0.5}).solve().dual["low"]


@pytest.mark.parametrize(
    ("option", "value", "kind"), [("maxiter", 1, "iterations"), ("time_limit", 1e-9, "time")]
)
def test_a_limit_that_cvxpy_calls_a_failure_is_named(option, value, kind):
    result = stopped(lp(), "SCIPY", {"scipy_options": {option: value}})
    assert (result.status, result.limit, result.last_iterate) == ("user_limit", kind, None)
    assert f"a larger scipy_options[{option!r}]" in result.message
