"""An edited model keeps its names, and its residuals stay true."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum import formulations
from tests.problems import frustrated_triangle


def test_a_new_problem_keeps_the_names():
    model = formulations.lp_relaxation(frustrated_triangle())
    assert model.solve().value == pytest.approx(3)
    beta, old = model.variables["marginals"], model.problem
    model.problem = new = cp.Problem(old.objective, [beta[0] == 1, *old.constraints])
    result = model.solve()
    assert model.problem is new
    assert result.value == pytest.approx(2)
    assert result.primal["marginals"][0] == pytest.approx(1)
    assert set(result.dual) == {
        "added_0",
        "normalisation",
        "marginalisation",
        "nonnegativity",
        "forbidden",
    }
    model.problem = cp.Problem(old.objective, old.constraints)
    assert "added_0" not in model.solve().dual


def test_the_problem_follows_the_named_constraints():
    model = formulations.lp_relaxation(frustrated_triangle())
    differing = cp.Variable(name="differing")
    model.constraints["count"] = differing == model.problem.objective.expr
    model.constraints["cycle"] = differing <= 2
    result = model.solve()
    assert [result.primal["differing"], result.dual["cycle"]] == pytest.approx([2, 1])
    del model.constraints["cycle"]
    assert model.problem.solve(solver="HIGHS") == pytest.approx(3)
    model.constraints["twin"] = cp.Variable(name="differing") >= 0
    with pytest.raises(ValueError, match="two variables are named 'differing'"):
        model.solve()
    model.constraints["twin"] = [differing >= 0]
    with pytest.raises(TypeError, match="one cvxpy constraint"):
        model.solve()


@pytest.mark.parametrize(
    "constrain",
    [
        lambda w: cp.norm1(w) <= 0.5,
        lambda w: cp.norm_inf(w) <= 0.1,
        lambda w: cp.max(w) <= 0.1,
        lambda w: cp.norm(w) <= 0.5,
        lambda w: cp.sum_squares(w) <= 0.25,
        lambda w: cp.log_sum_exp(w) <= 1.5,
        lambda w: cp.SOC(cp.Constant(0.5), w),
        lambda w: cp.SOC(np.array([0.5, 0.1]), cp.reshape(w, (2, 2), order="C")),
        lambda w: cp.NonNeg(0.1 - w),
        lambda w: w == -cp.Variable(4, nonneg=True),
        lambda w: cp.reshape(w, (2, 2), order="C") << 0,
    ],
)
def test_residuals_vanish_only_at_the_optimum_whatever_the_constraint(constrain):
    model = formulations.svm_primal(qm.WorkingSet([[3.0, 1.0, 0.2, -0.1]], [9], [0]))
    free = model.solve()
    model.constraints["own"] = constrain(model.variables["weights"])
    result = model.solve()
    assert result.value > free.value + 0.1
    assert max(result.residuals.values()) < 2e-4
    assert model.variables["weights"].value == pytest.approx(result.primal["weights"], abs=0)
    assert qm.duals.kkt(model, result, tol=1e-4)["holds"].all()
    for factor, condition in (0.5, "stationarity"), (-1, "dual"):
        spoiled = replace(result, dual={**result.dual, "own": factor * result.dual["own"]})
        is_equality = isinstance(model.constraints["own"], cp.constraints.Equality)
        assert (
            qm.duals.kkt(model, spoiled)["residual"]["stationarity" if is_equality else condition]
            > 0.01
        )
