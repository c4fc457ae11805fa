"""Each page in `formulations/` equals the library's model."""

import runpy
from pathlib import Path

import pytest

import qpmaxsum as qm

PAGES = Path(__file__).parents[2] / "formulations"


def test_lp_relaxation():
    page = runpy.run_path(PAGES / "lp_relaxation.py")
    problem = qm.MaxSumProblem(page["q"], page["edges"], page["g"])
    value = qm.formulations.lp_relaxation(problem).solve().value
    assert page["problem"].value == pytest.approx(value)
    assert page["height"] == pytest.approx(value)
    assert page["best"] == pytest.approx(qm.solve(problem).value)
