"""Keeping the working set small."""

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import IntArray
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.rows import HARD, Rows
from qpmaxsum.qp.working_set import WorkingSet

# An interior-point solver never returns an exact zero.
_IDLE_SHARE = 1e-7
# About 250 MB. An update holds three copies for a moment.
MAX_ENTRIES = 20_000_000


class Pruner:
    """Drops a row once its multiplier has been zero in more than `patience` rounds running."""

    def __init__(self, problem: LearningProblem) -> None:
        self._patience = max(family.patience for family in problem.soft)
        self._last: tuple[IntArray, IntArray] | None = None

    def update(self, working_set: WorkingSet, added: Rows, patience: float) -> WorkingSet:
        rows, patience = working_set.rows, max(patience, self._patience)
        if rows.entry_counts.sum() + added.entry_counts.sum() > MAX_ENTRIES:
            working_set = _merged(working_set)
            rows = working_set.rows
        objective = working_set.objective
        budgets = working_set.spent if objective.is_squared else objective.C
        idle = working_set.multipliers <= _IDLE_SHARE * budgets[rows.example]
        idle_rounds = idle * (1 + self._idle_rounds_before(working_set))
        self._last = working_set.keys, idle_rounds
        kept = (idle_rounds <= patience) | (rows.example == HARD)
        kept[working_set.row_start[:-1]] = True
        updated = working_set.updated(kept, added)
        if working_set.multipliers[~kept].any():
            return updated.with_multipliers(updated.multipliers)
        updated.combination = working_set.combination
        return updated

    def _idle_rounds_before(self, working_set: WorkingSet) -> IntArray | int:
        if self._last is None:
            return 0
        old_keys, idle_rounds = self._last
        return np.append(idle_rounds, 0)[working_set.positions_in(old_keys)]


def _merged(working_set: WorkingSet) -> WorkingSet:
    """Each example's rows replaced by their mean under α, which is a valid row. w is unchanged."""
    rows, alpha = working_set.rows, working_set.multipliers
    kept = rows.example == HARD
    kept[working_set.row_start[:-1]] = True
    merging = np.flatnonzero(~kept & (alpha > 0))
    if len(merging) == 0:
        return working_set
    _, first, group = np.unique(rows.example[merging], return_index=True, return_inverse=True)
    masses = np.bincount(group, alpha[merging], minlength=len(first)).astype(float)
    indices = group.astype(np.int32), merging.astype(np.int32)
    mean = sparse.csr_array((alpha[merging] / masses[group], indices), (len(first), len(rows)))
    means = Rows(
        b=mean @ rows.b,
        example=rows.example[merging[first]],
        family=rows.family[merging[first]],
        place=np.full(len(first), -1),
        direct=mean @ rows.direct,
        factored=mean @ rows.factored,
        rival=mean @ rows.rival,
    )
    return working_set.updated(kept, means, masses)
