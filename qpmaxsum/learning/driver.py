"""Algorithm 4: cutting planes on a working set."""

from collections.abc import Iterator

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.certificate import Certificate, Round
from qpmaxsum.learning.master import Master, MasterError
from qpmaxsum.learning.pacing import Pacing
from qpmaxsum.learning.pruning import Pruner
from qpmaxsum.learning.task import Task


def cutting_plane(
    task: Task, master: Master, bounds: Certificate, guess: FloatArray | None = None
) -> Iterator[Round]:
    """Run from `bounds.working_set` until `bounds` has a status. `guess` is tried first."""
    working_set, deadline = bounds.working_set, bounds.deadline
    pacing, pruner = Pacing(bounds, guess), Pruner()
    while True:
        try:
            # 1. Solve the QP on the kept rows. Its dual objective is a lower bound.
            with bounds.timing("master"):
                working_set, weights = master.solve(working_set, pacing.accuracy, deadline)
                bounds.offer_dual(working_set)

            # 2. Find each example's most violated row [34]. Its slacks give an upper bound.
            with bounds.timing("oracle"):
                query = task.feasible(pacing.query(weights))
                found = task.separate(query, deadline)
                bounds.offer_primal(query, task.objective(query, found.slacks))
                bounds.oracle_calls += task.n_samples
        except (MasterError, TimeoutError) as error:
            yield bounds.close_round(0, bounds.obstacle_of(error))
            return

        # 3. Keep the rows that are violated by enough [30].
        violated, slacks = _violated(found.rows, working_set, weights, bounds.allowed_gap)

        # 4. Stop when the gap is closed [31], or when nothing more can close it.
        obstacle = pacing.review(query, found, len(violated), task.objective(weights, slacks))
        yield bounds.close_round(len(violated), obstacle)
        if bounds.status is not None:
            return
        working_set = pruner.update(working_set, violated, max(master.patience, task.patience))


def _violated(
    found: Rows, working_set: WorkingSet, weights: FloatArray, allowed_gap: float
) -> tuple[Rows, FloatArray]:
    """The rows that would add more than ε/2m to the objective, and the slacks with all rows.

    The other half of ε is left to the master, which does not solve its QP exactly.
    """
    C, slacks = working_set._examples.C, working_set._slacks(weights)
    violations = working_set._examples.violations(found, weights)
    gains = C[found.example] * (violations - slacks[found.example])
    np.maximum.at(slacks, found.example, violations)
    return found[np.flatnonzero(gains > allowed_gap / (2 * len(C)))], slacks
