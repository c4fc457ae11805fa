"""What Jupyter shows."""

import html

import cvxpy as cp
import numpy as np

import qpmaxsum as qm
from qpmaxsum import formulations
from tests.problems import frustrated_triangle, grid_problem
from tests.reference_qp import tiny_data

NAME = "<b>|$x$*`"


def test_every_part_of_the_models_is_typeset():
    problem = qm.MaxSumProblem([[0, -np.inf], [0, 1]], [(0, 1)], np.eye(2))
    X, y = tiny_data(0, sizes=(2, 2))
    supermodular = qm.MaxSumSVM(constraint="supermodular").all_rows(X, y)
    free = qm.MaxSumSVM(constraint="strictly_trivial", regularise_potentials=False).all_rows(X, y)
    for model in (
        formulations.lp_relaxation(problem),
        formulations.integer_program(problem),
        formulations.min_height(problem),
        formulations.strictly_trivial_equivalent(problem, [0, 0]),
        formulations.svm_primal(supermodular),
        formulations.svm_dual(free),
        formulations.margin_lp(supermodular),
        formulations.l1_lp(supermodular),
        formulations.compact_primal(qm.MaxSumSVM(constraint="supermodular"), X, y),
        formulations.factored_dual(qm.MaxSumSVM(constraint="supermodular"), X, y),
        formulations.log_loss(qm.MaxSumCRF(), X, y),
    ):
        assert model._repr_markdown_().count("| $") == 1 + len(model.problem.constraints)
    sparse = formulations.svm_primal(qm.MaxSumSVM(penalty="l1").all_rows(X, y))
    assert "lVert" not in sparse._repr_markdown_()


def test_an_edited_part_loses_its_formula_and_names_stay_text():
    model = formulations.lp_relaxation(frustrated_triangle())
    beta = model.variables["marginals"]
    model.constraints["nonnegativity"] = beta >= 0.1
    model.constraints[NAME] = beta[0] <= 1
    model.problem = cp.Problem(cp.Minimize(beta[0]), model.problem.constraints)
    text = model._repr_markdown_()
    assert text.count("$") == 4
    assert "<b>" not in text
    assert NAME in html.unescape(text)
    page = model.solve()._repr_html_()
    assert html.escape(NAME) in page
    assert "optimal, value 0.2" in page


def test_a_large_problem_and_a_round_stay_short():
    page = grid_problem(0, 30, np.eye(5))._repr_html_()
    assert "894 more nodes" in page
    assert "a 5×5 table" in page
    assert "[[0, 1], [1, 0]]" in frustrated_triangle()._repr_html_()
    *_, last = qm.MaxSumSVM().rounds(*tiny_data(0))
    assert f"{last.objective:.6g}" in last._repr_html_()


def test_labels_stay_text_in_the_tables():
    names = ["PRP$", NAME]
    sample = qm.Sample.chain(np.eye(2))
    svm = qm.MaxSumSVM(constraint="supermodular").fit([sample], [names])
    problem = svm.problem(sample)
    result = formulations.lp_relaxation(problem).solve()
    tables = [f(svm) for f in (qm.duals.active_rows, qm.duals.supermodularity, qm.duals.weights)]
    tables += [f(problem, result, names) for f in (qm.duals.nodes, qm.duals.potentials)]
    for table in tables:
        page = table.round(2)._repr_html_()
        assert html.escape(NAME) in page
        assert "mathjax_ignore" in page
