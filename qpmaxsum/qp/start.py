"""Where a run starts: round 0, at the regulariser's minimum or at earlier weights."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.rounds import Round
from qpmaxsum.qp.rows import Rows
from qpmaxsum.qp.working_set import WorkingSet


def cold_start(problem: LearningProblem) -> Round:
    """Its objective is ∞ until an oracle has been asked, unless the families know it."""
    regulariser = problem.objective.regulariser
    weights, hard_rows = problem.least_weights()
    floor, working_set = regulariser.value(weights), problem.initial_rows()
    if hard_rows:
        working_set = working_set.with_rows(Rows.join(hard_rows))
    lower_bound, objective = 0.0, np.inf
    if weights.any() or not regulariser.is_least_at_zero:
        lower_bound = working_set.with_multipliers(working_set.multipliers, weights).lower_bound
    else:
        known = [family.slacks_at_zero() for family in problem.soft]
        if all(slacks is not None for slacks in known):
            objective = problem.objective.value(weights, np.max(np.array(known), axis=0))
            if objective == np.inf:
                raise ValueError("the objective at w = 0 is too large for a float: lower C")
    return Round(
        0, lower_bound, objective, 0, None, working_set, weights, floor=floor, problem=problem
    )


def warm_start(
    problem: LearningProblem,
    weights: FloatArray,
    rows: WorkingSet | None = None,
    objective: float | None = None,
    deadline: float = np.inf,
) -> Round:
    """Round 0 at given weights, so that a run can never end with worse ones.

    Args:
        problem: The problem to solve.
        weights: The weights to start from.
        rows: An earlier working set whose rows are rows of `problem`.
        objective: The weights' objective, if it is known. If not, the oracles are asked for it,
            whatever the deadline: without it, no later weights could be shown to be better.
        deadline: When to give up on the lower bound of `rows`.
    """
    start = cold_start(problem)
    if rows is not None:
        start = replace(start, working_set=rows.under(problem.objective, problem.space))
    known = start.working_set
    if objective is None:
        found = problem.evaluate(weights, known=known)
        weights, objective = found.weights, found.objective
        added = Rows.join([*found.hard_rows, found.rows])
        if rows is not None:
            slacks = np.append(known.slacks(weights), -np.inf)
            added = added[np.flatnonzero(known.violations(weights, added) > slacks[added.example])]
        start = replace(start, working_set=known.with_rows(added))
    if rows is not None:
        with suppress(TimeoutError), problem.objective.regulariser.until(deadline):
            bound = max(start.lower_bound, known.lower_bound_by(deadline))
            start = replace(start, lower_bound=bound)
    # An oracle without a bound cannot show that the cold start is better.
    if objective <= start.objective or objective == np.inf:
        return replace(start, weights=weights, objective=objective)
    return start
