"""The max-sum problem as an integer program, and its LP relaxation [3]."""

import cvxpy as cp
import numpy as np

from qpmaxsum.formulations.extremes import CheckedLP, GuardedIntegerProgram
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.solvers.model import Model, formulation


@formulation
def lp_relaxation(problem: MaxSumProblem) -> Model:
    """Maximise ⟨θ, β⟩ over the local polytope [3], which bounds every labeling's quality.

    The variable "marginals" is β, laid out like `problem.theta`; `problem.split` cuts it up.
    The constraints are:

    - "normalisation": Σ_y β_t(y) = 1 for each node.
    - "marginalisation": β_t(y) = Σ_y' β_tt'(y, y') for each edge end and label. Its multipliers
      are potentials of minimal height, ready for `problem.transform`.
    - "nonnegativity": β ≥ 0 where θ is finite. Its multipliers are the reduced costs.
    - "forbidden": β = 0 where θ is −∞.
    """
    return _over_local_polytope(problem, integer=False)


@formulation
def integer_program(problem: MaxSumProblem) -> Model:
    """The max-sum problem itself [1]: `lp_relaxation` with β restricted to 0 and 1."""
    return _over_local_polytope(problem, integer=True)


def _over_local_polytope(problem: MaxSumProblem, integer: bool) -> Model:
    graphs, theta = problem._graphs, problem.theta
    allowed, forbidden = np.flatnonzero(theta > -np.inf), np.flatnonzero(theta == -np.inf)
    node_sums = polytope.factor_matrix(graphs)[: graphs.n_nodes]
    R = polytope.transformation_matrix(graphs)

    beta = cp.Variable(len(theta), name="marginals", boolean=integer)
    constraints = {
        "normalisation": node_sums @ beta == 1,
        "marginalisation": -R.T @ beta == 0,
        "nonnegativity": beta[allowed] >= 0,
        "forbidden": beta[forbidden] == 0,
    }
    objective = cp.Maximize(np.nan_to_num(theta, neginf=0) @ beta)
    return (GuardedIntegerProgram if integer else CheckedLP)(objective, constraints, problem)
