"""Strong duality, and the dual's solution as the primal's multipliers."""

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.formulations import Model
from tests.problems import frustrated_triangle, random_case
from tests.solvers.random_models import KINDS, TIGHT, lagrangian_bound, random_model


def solved(model):
    return model.solve("CLARABEL", **TIGHT)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2, 4))
def test_the_duals_solution_is_a_set_of_multipliers(seed, kind):
    model = random_model(seed, kind)
    dual, optimum = model.dual(), pytest.approx(solved(model).value, abs=1e-6)
    result = solved(dual)
    assert type(dual.objective) is not type(model.objective)
    assert result.value == optimum
    for name, constraint in model.constraints.items():
        assert dual.variables[name].shape == constraint.shape
    assert lagrangian_bound(model, result.primal) == optimum
    assert dual.dual().problem.solve("CLARABEL", **TIGHT) == optimum


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", ["linear", "quad_form"])
def test_the_duals_multipliers_are_the_primals_variables(seed, kind):
    model = random_model(seed, kind)
    primal, multipliers = solved(model).primal, solved(model.dual()).dual
    for name, values in primal.items():
        assert multipliers[name].shape == values.shape
        np.testing.assert_allclose(multipliers[name], values, atol=1e-4)


def test_the_textbooks_pair():
    A, b, c = np.array([[1.0, 0], [0, 2], [3, 2]]), np.array([4, 12, 18]), np.array([3, 5])
    x = cp.Variable(2, name="make", nonneg=True)
    dual = Model(cp.Maximize(c @ x), {"hours": A @ x <= b}).dual()
    form = dual.standard_form()
    assert (list(dual.variables), list(dual.constraints)) == (["hours"], ["make"])
    assert (form.maximises, form.q.tolist(), form.lb.tolist()) == (False, b.tolist(), [0, 0, 0])
    assert ((-form.G).toarray().tolist(), (-form.h).tolist()) == (A.T.tolist(), c.tolist())
    np.testing.assert_allclose(dual.solve().primal["hours"], [0, 1.5, 1])


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_the_dual_of_the_relaxation_is_the_least_height(seed):
    problem = random_case(seed, forbid=0.05 * (seed % 2), max_nodes=5).problem
    relaxation, height = qm.formulations.lp_relaxation(problem), qm.formulations.min_height(problem)
    result, least = relaxation.dual().solve(), pytest.approx(height.solve().value)
    assert result.primal.keys() == relaxation.constraints.keys()
    assert result.value == least
    assert problem.transform(result.primal["marginalisation"]).height() == least
    assert height.dual().solve().value == least


@pytest.mark.parametrize("has_hard_row", [False, True])
def test_the_dual_of_the_svm_is_the_papers(has_hard_row):
    z = np.random.default_rng(0).normal(size=(7, 9))
    rows = qm.WorkingSet(z, np.ones(7), [-has_hard_row, 0, 0, 1, 1, 2, 2], 0.2)
    dual, papers = qm.formulations.svm_primal(rows).dual(), qm.formulations.svm_dual(rows)
    assert (set(dual.variables), set(dual.constraints)) == ({"hard", "margin"}, {"slacks"})
    found, expected = solved(dual), solved(papers)
    assert found.value == pytest.approx(expected.value)
    alpha = np.append(found.primal["hard"], found.primal["margin"])
    np.testing.assert_allclose(alpha, expected.primal["multipliers"], atol=1e-6)
    assert solved(papers.dual()).value == pytest.approx(expected.value)


def test_idle_rows_unused_columns_and_shared_names():
    x, spare = cp.Variable(2, name="x", bounds=[-1, 4]), cp.Variable(name="spare", nonneg=True)
    rows = {
        "x": x[0] + x[1] >= 1,
        "x_lower": x <= np.array([np.inf, 0.25]),
        "idle": 0 * x[0] <= 0,
        "none": x[:0] == 0,
    }
    model = Model(cp.Minimize(cp.quad_form(x, np.array([[2.0, 1], [1, 2]])) + spare), rows)
    result = solved(model.dual())
    assert result.value == pytest.approx(1.625)
    assert result.primal.keys() == {*rows, "x_2", "x_lower_2", "x_upper"}
    np.testing.assert_allclose(result.primal["x_lower"], [0, 1], atol=1e-6)


def test_a_model_without_constraints():
    x = cp.Variable(2, name="x")
    assert Model(cp.Minimize(cp.sum_squares(x - 3) + x[0]), {}).dual().solve().value == 2.75


def test_a_dense_hessian_is_never_formed():
    x = cp.Variable(100_000, name="x", nonneg=True)
    dual = Model(cp.Minimize(cp.square(cp.sum(x) - 1)), {}).dual()
    assert sum(variable.size for variable in dual.variables.values()) == 1


@pytest.mark.filterwarnings("ignore::qpmaxsum.formulations.SolverWarning")
def test_an_infeasible_lp_has_an_unbounded_dual():
    x = cp.Variable(name="x")
    model = Model(cp.Minimize(x), {"low": x >= 2, "high": x <= 1})
    assert solved(model.dual()).status == "unbounded"


def test_integer_and_conic_models_are_refused():
    x = cp.Variable(2, name="x")
    for model, reason in [
        (qm.formulations.integer_program(frustrated_triangle()), "'marginals' is integer"),
        (Model(cp.Minimize(x[0]), {"ball": cp.norm(x) <= 1}), "'ball' is conic"),
        (Model(cp.Minimize(x[0]), {"never": x >= np.inf}), "NaN or infinite"),
    ]:
        with pytest.raises(ValueError, match=reason):
            model.dual()


def test_the_multipliers_of_two_bounds_have_two_names():
    bounds = [np.array([1, -np.inf, 2]), np.array([4, 5, np.inf])]
    x = cp.Variable(3, name="x", bounds=bounds)
    dual = Model(cp.Minimize(np.array([1, -1, 1]) @ x), {"total": cp.sum(x) >= 2}).dual()
    names = {"total", "x_lower[0]", "x_lower[2]", "x_upper[0]", "x_upper[1]"}
    assert set(dual.standard_form().columns) == names


def test_each_variable_of_a_files_dual_has_its_own_name(tmp_path):
    lines = (
        "NAME m|ROWS| N cost| L band| G a| G plain|COLUMNS| a cost 1 band 1| a a 1|"
        " b band 1 plain 1|RHS| rhs band 4|RANGES| range band 2|BOUNDS| UP bound a 3|"
        "QUADOBJ| a a 2| a b 1| b b 2|ENDATA|"
    )
    (tmp_path / "m.qps").write_text(lines.replace("|", "\n"))
    names = Model.read(tmp_path / "m.qps").dual().standard_form().columns
    rows = ["at_most[band]", "at_least[band]", "at_least[a]", "plain"]
    assert sorted(names) == sorted([*rows, "a", "b", "x_upper[a]"])


def test_the_written_out_dual_of_a_maximisation_has_the_textbooks_signs():
    x = cp.Variable(name="x")
    dual = Model(cp.Maximize(3 * x), {"y": 2 * x <= 4}).dual()
    assert r"2 \, y = 3" in dual.to_latex(expand=True)


@pytest.mark.parametrize(
    "square",
    [
        lambda e: cp.norm(e[0]) ** 2 + cp.square(cp.norm2(e[1])),
        lambda e: cp.norm(e, "fro") ** 2,
        lambda e: cp.sum(cp.norm(e, axis=1) ** 2),
    ],
)
def test_a_squared_norm_is_quadratic(square):
    x, target = cp.Variable((2, 3), name="x"), np.arange(6.0).reshape(2, 3)
    model = Model(cp.Minimize(square(x - target) / 2), {"total": cp.sum(x) <= 3})
    # The projection lowers each of the six entries by 2.
    result = solved(model.dual())
    assert (result.value, result.primal["total"]) == pytest.approx((12, 2))
    np.testing.assert_allclose(model.standard_form().P.toarray(), np.eye(6))
    model.objective = cp.Minimize(square(x) + cp.norm(x[0], 3) ** 2)
    with pytest.raises(ValueError, match="conic"):
        model.dual()


def test_a_constraint_under_two_names_is_priced_once():
    x = cp.Variable(2, name="x")
    floor = x >= 1
    model = Model(cp.Minimize(np.array([2, 3]) @ x), {"first": floor, "second": floor})
    for solver in "HIGHS", "CLARABEL":
        dual = model.solve(solver).dual
        np.testing.assert_allclose([dual["first"], dual["second"]], [[2, 3], [0, 0]], atol=1e-6)


def test_constraints_may_be_numbered_but_not_unnamed(tmp_path):
    x = cp.Variable(2, name="x")
    rows = [x >= 1, cp.sum(x) >= 3]
    with pytest.raises(TypeError, match="constraints need names"):
        Model(cp.Minimize(cp.sum(x)), rows)
    model = Model(cp.Minimize(cp.sum(x)), dict(enumerate(rows)))
    assert model.dual().solve().primal["1"] == pytest.approx(1)
    assert list(model.standard_form().inequalities) == ["0[0]", "0[1]", "1"]
    model.write_mps(tmp_path / "m.mps")
    assert Model.read(tmp_path / "m.mps").solve().value == pytest.approx(3)
