"""How far any weights and multipliers are from optimal. The KKT report and studies both use it."""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, segment_sums
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.working_set import WorkingSet


class Optimality(NamedTuple):
    """All of it is recomputed from the rows.

    Attributes:
        objective: At the weights, with their least slacks.
        lower_bound: At the multipliers, once they are made feasible.
        excess: b − ⟨w, z⟩ − ξ for each row. Only a hard row's can be positive.
        overspent: By how much each example's multipliers miss their budget, if they have one.
    """

    objective: float
    lower_bound: float
    excess: FloatArray
    overspent: FloatArray


def optimality(
    working_set: WorkingSet,
    weights: FloatArray,
    multipliers: FloatArray,
    problem: LearningProblem | None = None,
) -> Optimality:
    """With a `problem`, its oracles are asked too, so rows outside the working set count."""
    objective, slacks = working_set.objective, working_set.slacks(weights)
    if problem is not None:
        slacks = np.maximum(slacks, problem.separate(weights)[1])
    sums = segment_sums(multipliers, working_set.row_start)
    return Optimality(
        objective=objective.value(weights, slacks),
        lower_bound=working_set.with_multipliers(multipliers, weights).lower_bound,
        excess=working_set.violations(weights) - np.append(slacks, 0)[working_set.rows.example],
        overspent=np.zeros(len(sums)) if objective.is_squared else np.abs(sums - objective.C),
    )
