"""An exported model, read back by HiGHS, is the same model."""

import cvxpy as cp
import highspy
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.formulations import Model
from tests.problems import frustrated_triangle, random_case


def read_back(model, path):
    """The file's optimum, its columns' values and its rows' names."""
    model.write_mps(path)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    lp = highs.getLp()
    columns = dict(zip(lp.col_names_, highs.getSolution().col_value, strict=True))
    return highs.getObjectiveValue(), columns, lp.row_names_


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5])
def test_each_max_sum_model_keeps_its_optimum(seed, tmp_path):
    case = random_case(seed, forest=True, forbid=0.05, max_nodes=5)
    for name in "lp_relaxation", "min_height", "integer_program":
        model = getattr(qm.formulations, name)(case.problem)
        assert read_back(model, tmp_path / "a.mps")[0] == pytest.approx(case.optimum())


def test_integrality_and_names_are_kept(tmp_path):
    problem, path = frustrated_triangle(), tmp_path / "a.mps"
    assert read_back(qm.formulations.integer_program(problem), path)[0] == pytest.approx(2)
    value, columns, rows = read_back(qm.formulations.lp_relaxation(problem), path)
    assert value == pytest.approx(3)
    assert columns["marginals[0]"] == pytest.approx(0.5)
    assert {"normalisation[2]", "marginalisation[11]", "nonnegativity[17]"} < set(rows)


@pytest.mark.parametrize("build", [qm.formulations.svm_primal, qm.formulations.svm_dual])
def test_a_qp_keeps_its_optimum(build, tmp_path):
    z = np.random.default_rng(0).normal(size=(9, 4))
    model = build(qm.WorkingSet(z, [0, *np.ones(8)], [-1, 0, 0, 0, 1, 1, 2, 2, 2], 2.0))
    assert read_back(model, tmp_path / "a.mps")[0] == pytest.approx(model.solve().value, rel=1e-5)


def test_a_maximised_qp_with_a_constant_a_matrix_and_awkward_names(tmp_path):
    target = np.array([[1.0, -2, 3], [4, 5, 6]])
    entries = cp.Variable((2, 3), name="entries", nonneg=True)
    pair = cp.Variable(2, name="a größe", bounds=[-1, 3])
    scalar = cp.Variable(name="RHS")
    coupled = cp.quad_form(pair, np.array([[2.0, 1], [1, 2]])) - 6 * cp.sum(pair)
    objective = cp.Maximize(7 - cp.sum_squares(entries - target) - coupled + scalar)
    model = Model(objective, {"at most": entries <= 5, "at_most": scalar <= 2})
    value, columns, rows = read_back(model, tmp_path / "a.mps")
    assert value == pytest.approx(7 - 5 + 6 + 2, abs=1e-5)
    found = [[columns[f"entries[{i},{j}]"] for j in range(3)] for i in range(2)]
    np.testing.assert_allclose(found, target.clip(0, 5), atol=1e-5)
    assert {"at_most[1,2]", "at_most.2[0]"} < set(rows)


def test_a_model_that_was_solved_first_is_written_alike(tmp_path):
    model = qm.formulations.lp_relaxation(random_case(0, forest=True, max_nodes=5).problem)
    value = model.solve("HIGHS").value
    assert read_back(model, tmp_path / "a.mps")[0] == pytest.approx(value)


def test_any_file_name_gets_mps(tmp_path):
    qm.formulations.min_height(frustrated_triangle()).write_mps(str(tmp_path / "model.lp"))
    assert [path.name for path in tmp_path.iterdir()] == ["model.lp"]
    assert (tmp_path / "model.lp").read_text().split()[-1] == "ENDATA"


def test_another_kind_of_model_is_refused_and_costs_no_file(tmp_path):
    path = tmp_path / "a.mps"
    path.write_text("kept")
    with pytest.raises(ValueError, match="neither"):
        Model(cp.Minimize(cp.log_sum_exp(cp.Variable(2))), {}).write_mps(path)
    assert path.read_text() == "kept"
