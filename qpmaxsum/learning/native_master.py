"""The restricted QP by warm-started coordinate ascent on its dual, in compiled code."""

import os
from time import perf_counter

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, offsets, segment_sums
from qpmaxsum.constraints.row_kernels import RowData
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.native_kernels import HARD_ROWS, Blocks, Dual, fill_gram, sweep

# Work is counted in stored coefficients read, never in seconds, so that a fit repeats exactly.
_CYCLES = int(os.environ.get("CYCLES", 10))
_BUSY = int(os.environ.get("BUSY", 3))
_LEAST_WORK_PER_CALL = 1e5
_LEAST_WORK_PER_ROUND = float(os.environ.get("WORK", 3e7))


class NativeMaster:
    """Each cycle visits all examples, and then again and again those with most of the gap."""

    name = "native"
    patience = int(os.environ.get("PATIENCE", 1))

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._last: tuple[WorkingSet, Blocks] | None = None
        self._effort = 1

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        rows, start = working_set._rows, working_set._row_start
        data = working_set._examples.for_kernels(rows)
        blocks = self._blocks(working_set, data)
        hard_norms = segment_sums(data.direct.value[: data.direct.start[start[0]]] ** 2, data.direct.start[: start[0] + 1])
        sizes = np.diff(start)
        dual = Dual(working_set._alpha.copy(), working_set._combination.copy(), np.zeros(len(sizes)))
        scratch = np.empty((2, sizes.max()))
        work = segment_sums(rows.entry_counts, start) + sizes**2
        budget = self._effort * max(_CYCLES * (1 + _BUSY) * work.sum(), _LEAST_WORK_PER_ROUND)

        def visit(examples: IntArray, times: int) -> float:
            order = np.full((times, len(examples) + 1), HARD_ROWS)
            order[:, :-1] = self._random.permuted(np.tile(examples, (times, 1)), axis=1)
            sweep(data, rows.b, blocks, hard_norms, order.ravel(), dual, scratch)
            return max(times * work[examples].sum(), _LEAST_WORK_PER_CALL)

        movable = np.flatnonzero(sizes > 1)
        while len(movable) and budget > 0 and perf_counter() < deadline:
            budget -= visit(movable, 1)
            gap = dual.gaps.sum()
            if gap <= accuracy:
                break
            busy = np.flatnonzero(dual.gaps > gap / (10 * len(sizes)))
            budget -= visit(busy, max(_BUSY, int(_LEAST_WORK_PER_CALL / work[busy].sum())))
        solved = working_set._with_multipliers(dual.alpha)
        return solved, solved._combination

    def _blocks(self, working_set: WorkingSet, data: RowData) -> Blocks:
        gram_start = offsets(np.diff(working_set._row_start) ** 2)
        blocks = Blocks(working_set._row_start, gram_start, np.empty(gram_start[-1]))
        old, positions = blocks, np.full(len(working_set), -1)
        if self._last is not None:
            old, positions = self._last[1], working_set._positions_in(self._last[0])
        fill_gram(data, blocks, old, positions, np.zeros(working_set._n_weights), np.empty(1))
        # With no new row, the master is all that is left to improve.
        self._effort = 1 if positions.min() < 0 else min(2 * self._effort, 64)
        self._last = working_set, blocks
        return blocks
