"""Each problem as an explicit cvxpy model. Brackets number the paper's equations."""

from qpmaxsum.formulations.height import min_height
from qpmaxsum.formulations.relaxation import integer_program, lp_relaxation
from qpmaxsum.formulations.svm import svm_dual, svm_primal
from qpmaxsum.solvers.model import Model, Result, SolverWarning

__all__ = [
    "Model",
    "Result",
    "SolverWarning",
    "integer_program",
    "lp_relaxation",
    "min_height",
    "svm_dual",
    "svm_primal",
]
