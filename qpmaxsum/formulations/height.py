"""The dual of the LP relaxation: the equivalent problem of least height [6]."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from qpmaxsum.formulations.extremes import CheckedLP
from qpmaxsum.formulations.marginals import Entries
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.solvers.model import Model, formulation


@formulation
def min_height(problem: MaxSumProblem, classes: Sequence[Any] | None = None) -> Model:
    """Minimise the height Σ_t max q^φ_t + Σ_tt' max g^φ_tt' over the potentials φ [6].

    The variables are "potentials", ready for `problem.transform`, and "maxima", one for each node
    and then one for each edge. The constraint "maximum" keeps each allowed entry of θ + Rφ below
    its node's or edge's maximum. Its multipliers are the marginals of `lp_relaxation`.
    `classes` names the labels in `to_latex`.
    """
    graphs, theta = problem._graphs, problem.theta
    allowed = np.flatnonzero(theta > -np.inf)
    R = polytope.transformation_matrix(graphs)[allowed]
    own_maximum = polytope.factor_matrix(graphs).T.tocsr()[allowed]

    phi = cp.Variable(R.shape[1], name="potentials")
    maxima = cp.Variable(own_maximum.shape[1], name="maxima")
    constraints = {"maximum": theta[allowed] + R @ phi <= own_maximum @ maxima}
    model = CheckedLP(cp.Minimize(cp.sum(maxima)), constraints, problem)
    entries = Entries(problem, classes)
    model._label(
        {
            "potentials": entries.potential,
            "maxima": entries.factor,
            "maximum": partial(entries.quality_among, allowed),
        }
    )
    return model
