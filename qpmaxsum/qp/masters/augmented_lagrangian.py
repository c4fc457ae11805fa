"""The native master where an example has thousands of sparse rows, as in Problem 6.

Steps between pairs of rows would need all their products. Instead each multiplier moves alone,
against a *level* that estimates its example's slack. The level rises while the multipliers sum to
more than C, and falls while they sum to less: the method of multipliers, applied to the dual.
A squared slack is proportional to that sum, so it needs no level.
"""

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, segment_sums
from qpmaxsum._clock import now
from qpmaxsum._compiled import compiled
from qpmaxsum._ragged import Ragged, add_row, dot_row
from qpmaxsum.qp.masters.base import Master, Solved
from qpmaxsum.qp.masters.native import needs_cvxpy
from qpmaxsum.qp.objective import Objective
from qpmaxsum.qp.working_set import WorkingSet

_WORK_PER_CHECK, _LEAST_PASSES_PER_CHECK = 1e5, 10
_CHECKS_PER_ROUND, _MOST_CHECKS = 4, 512
_ROUNDS_TO_STRUGGLE = 40


class AugmentedLagrangianMaster(Master):
    """Takes only rows that are written out in full, and no hard ones."""

    name, patience = "native", 3

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._checks, self._rounds = _CHECKS_PER_ROUND, 0

    @property
    def is_struggling(self) -> bool:
        return self._rounds >= _ROUNDS_TO_STRUGGLE

    def objection(self, objective: Objective) -> str | None:
        return None if objective.regulariser.is_plain_norm else needs_cvxpy(objective)

    def solve(self, working_set: WorkingSet, accuracy: float, deadline: float) -> Solved:
        rows, start, objective = working_set.rows, working_set.row_start, working_set.objective
        C, self._rounds = objective.C * (not objective.is_squared), self._rounds + 1
        z, alpha = Ragged.of(rows.direct), working_set.multipliers.copy()
        weights, norms = working_set.combination.copy(), segment_sums(z.value**2, z.start)
        violations = rows.b - rows.direct @ weights
        levels = segment_sums(alpha * violations, start) / np.where(C > 0, C, 1)
        inverse_norms = np.divide(1, norms, out=np.zeros(len(rows)), where=norms > 0)
        give = 1 / np.maximum(segment_sums(inverse_norms, start), 1e-12)
        is_movable, rise = objective.C[rows.example] > 0, give
        if objective.is_squared:
            is_movable[start[:-1]] = False
            levels, give, rise = np.zeros(len(C)), objective.softness, np.zeros(len(C))
        passes = max(
            _LEAST_PASSES_PER_CHECK, int(_WORK_PER_CHECK / (len(z.value) + 10 * len(rows)))
        )
        for _ in range(self._checks):
            order = self._random.permutation(np.flatnonzero(is_movable))
            excess = segment_sums(alpha, start) - C
            _sweep(
                z,
                rows.b,
                rows.example,
                norms,
                order,
                give,
                rise,
                passes,
                alpha,
                weights,
                levels,
                excess,
            )
            feasible = alpha.copy()
            feasible[start[:-1]] -= np.where(alpha[start[:-1]] > 0, excess, 0)
            solved = working_set.with_multipliers(feasible)
            if solved.primal_value(weights) - solved.lower_bound <= accuracy or now() > deadline:
                self._checks = max(self._checks // 2, _CHECKS_PER_ROUND)
                break
        else:
            self._checks = min(2 * self._checks, _MOST_CHECKS)
        return Solved(solved, weights)


@compiled
def _sweep(
    z: Ragged,
    b: FloatArray,
    example: IntArray,
    norms: FloatArray,
    order: IntArray,
    give: FloatArray,
    rise: FloatArray,
    passes: int,
    alpha: FloatArray,
    weights: FloatArray,
    levels: FloatArray,
    excess: FloatArray,
) -> None:
    """`excess` is each example's Σα − C. A unit of it adds `give` to the slack at once, and
    `rise` to the level after each pass."""
    for _ in range(passes):
        for row in order:
            j = example[row]
            surplus = b[row] - dot_row(z, row, weights) - levels[j] - give[j] * excess[j]
            step = max(surplus / (norms[row] + give[j]), -alpha[row])
            if step != 0:
                alpha[row] += step
                excess[j] += step
                add_row(z, row, step, weights, None)
        for j in range(len(levels)):
            levels[j] += rise[j] * excess[j]
