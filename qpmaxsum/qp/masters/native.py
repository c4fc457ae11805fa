"""The restricted QP by warm-started coordinate ascent on its dual, in compiled code."""

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, offsets, segment_sums
from qpmaxsum._clock import check_deadline, now
from qpmaxsum.qp.masters.base import DualAscent, Solved
from qpmaxsum.qp.masters.native_loops import HARD_ROWS, Blocks, Dual, fill_gram, sweep
from qpmaxsum.qp.row_loops import RowData
from qpmaxsum.qp.working_set import WorkingSet

# Work is counted in multiplications, never in seconds, so that a fit repeats exactly.
_PASSES_PER_ROUND = 8
_LEAST_WORK_PER_ROUND = 1e7
_LEAST_WORK_PER_CALL = 1e5
_MOST_EFFORT = 64


class NativeMaster(DualAscent):
    """Each cycle visits all examples, and then again those with most of the gap."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self.patience = random, 0
        self._last: tuple[IntArray, Blocks] | None = None
        self._effort, self._last_accuracy = 1, np.inf

    @property
    def is_struggling(self) -> bool:
        """Whether round after round ends short of its accuracy, as on unscaled features."""
        return self._effort >= _MOST_EFFORT // 4

    def solve(self, working_set: WorkingSet, accuracy: float, deadline: float) -> Solved:
        regulariser = working_set.objective.regulariser
        rows, start = working_set.rows, working_set.row_start
        data = working_set.space.row_data(rows)
        blocks, sizes = self._blocks(working_set, data, deadline), np.diff(start)
        hard_start = data.direct.start[: start[0] + 1]
        hard_norms = segment_sums(data.direct.value[: hard_start[-1]] ** 2, hard_start)
        alpha, weights = (
            working_set.multipliers.copy(),
            regulariser.scores(working_set.combination).copy(),
        )
        dual, scratch = Dual(alpha, weights, np.zeros(len(sizes))), np.empty((2, sizes.max()))
        work = _visit_work(data, start)
        # Beside the oracles of large samples the master costs nothing, so it saves them rounds.
        is_cheap = work.sum() < (len(data.features.start) - 1) * data.outputs
        self.patience, aim = (10, accuracy / 10) if is_cheap else (0, accuracy)
        budget = self._effort * max(_PASSES_PER_ROUND * work.sum(), _LEAST_WORK_PER_ROUND)

        def visit(examples: IntArray, times: int) -> float:
            for page, page_data in regulariser.pages(data, len(sizes)):
                if now() > deadline:
                    break
                own = examples[slice(*np.searchsorted(examples, [page.start, page.stop]))]
                order = np.full((times, len(own) + 1), HARD_ROWS)
                order[:, :-1] = self._random.permuted(np.tile(own, (times, 1)), axis=1)
                sweep(page_data, rows.b, blocks, hard_norms, order.ravel(), dual, scratch)
            return max(times * work[examples].sum(), _LEAST_WORK_PER_CALL)

        movable = np.flatnonzero((sizes > 1) & (working_set.objective.C > 0))
        while (len(movable) or rows.b[: start[0]].any()) and budget > 0 and now() < deadline:
            budget -= visit(movable, 1)
            gap = dual.gaps.sum() + _hard_gap(working_set, dual, hard_norms)
            if gap <= aim:
                break
            busy = np.flatnonzero(dual.gaps > gap / (10 * len(sizes)))
            pass_work = work[busy].sum() + hard_start[-1] + 1
            budget -= visit(busy, max(2, int(_LEAST_WORK_PER_CALL / pass_work)))
        # An ill-conditioned QP needs more than its share, or new rows only chase its errors. It
        # shows as a spent budget while the driver's gap stands still, or finds no row to add.
        is_stuck = (
            budget <= 0
            and dual.gaps.sum() > accuracy
            and not 0.25 < accuracy / self._last_accuracy < 0.9
        )
        self._effort = (
            min(2 * self._effort, _MOST_EFFORT) if is_stuck else max(self._effort * 3 // 4, 1)
        )
        self._last_accuracy = accuracy or np.inf
        solved = working_set.with_multipliers(dual.alpha)
        return Solved(solved, solved.combination)

    def _blocks(self, working_set: WorkingSet, data: RowData, deadline: float) -> Blocks:
        objective, start = working_set.objective, working_set.row_start
        gram_start = offsets(np.diff(start) ** 2)
        blocks = Blocks(start, gram_start, np.empty(gram_start[-1]), objective.softness)
        old, positions = blocks, np.full(len(working_set), -1)
        if self._last is not None:
            old, positions = self._last[1], working_set.positions_in(self._last[0])
        blank = np.zeros(working_set.space.n_weights)
        for page, page_data in objective.regulariser.pages(data, len(objective.C)):
            check_deadline(deadline)
            examples = np.arange(page.start, page.stop)
            fill_gram(page_data, blocks, old, positions, examples, blank, np.empty(1))
        self._last = working_set.keys, blocks
        return blocks


def _hard_gap(working_set: WorkingSet, dual: Dual, norms: FloatArray) -> float:
    """The hard rows' share of the gap. Where all their b are zero, the examples' shows it too."""
    hard = working_set.hard_rows if working_set.rows.b[: len(norms)].any() else None
    if hard is None:
        return 0.0
    violations = hard.b - hard.direct @ dual.weights
    steps = np.maximum(violations, 0) / norms
    return float((dual.alpha[: len(norms)] + steps) @ np.abs(violations))


def _visit_work(rows: RowData, start: IntArray) -> FloatArray:
    """Roughly what a visit to each example costs."""
    feature_length = len(rows.features.value) / max(len(rows.features.start) - 1, 1)
    direct, factored = np.diff(rows.direct.start[start]), np.diff(rows.factored.start[start])
    return direct + feature_length * factored + np.diff(start) ** 2
