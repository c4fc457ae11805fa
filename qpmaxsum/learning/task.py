"""A learning problem: the QP [26], given by its families of rows."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum._clock import now
from qpmaxsum.constraints.examples import Examples
from qpmaxsum.constraints.family import HardFamily, Separation, SoftFamily
from qpmaxsum.constraints.margin import Margin
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.model.parametrisation import Parametrisation

Item = TypeVar("Item")
Value = TypeVar("Value")


def map_in_threads(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> list[Value]:
    """Results keep the items' order, so they do not depend on the number of threads."""
    if threads == 1:
        return list(map(work, items))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _no_parts(first: int, stop: int) -> Margin:
    raise NotImplementedError("this task is given only by its rows")


@dataclass(frozen=True)
class Task:
    """`soft` has a family for each batch of examples, in the examples' order.

    `part` makes the margin family of any range of examples. An idle row is kept for at least
    `patience` rounds.
    """

    model: Parametrisation
    examples: Examples
    soft: Sequence[SoftFamily]
    hard: Sequence[HardFamily] = ()
    threads: int = 1
    part: Callable[[int, int], Margin] = _no_parts
    patience: int = 0

    @property
    def n_samples(self) -> int:
        return len(self.examples.feature_start) - 1

    @property
    def margins(self) -> list[Margin]:
        return [family for family in self.soft if isinstance(family, Margin)]

    def dual_point(self, rows: Rows, hard_multipliers: FloatArray | float = 0.0) -> WorkingSet:
        """The working set in which each example's whole C is on its one row of `rows`."""
        start = self.initial()
        both = start._updated(np.ones(len(start), dtype=bool), rows)
        alpha = np.zeros(len(both))
        alpha[: both._row_start[0]], alpha[both._row_start[:-1] + 1] = hard_multipliers, 1.0
        return both._with_multipliers(alpha)

    def initial(self) -> WorkingSet:
        """All hard rows, and each example's zero row."""
        return WorkingSet._start(self.examples, self.model.size, [f.initial() for f in self.hard])

    def enumerate(self) -> WorkingSet:
        """All rows. For tiny cases only."""
        rows = [f.initial() for f in self.hard] + [f.enumerate() for f in self.soft]
        return WorkingSet._start(self.examples, self.model.size, rows)

    def feasible(self, weights: FloatArray) -> FloatArray:
        """Nearby weights that satisfy the hard rows exactly."""
        if self.examples.l1_prices is not None:
            # An interior-point solver only comes near the zeros that the 1-norm is for.
            weights = weights * (np.abs(weights) > 1e-7 * np.abs(weights).max(initial=0))
        for family in self.hard:
            weights = family.repair(weights)
        return weights

    def objective(self, weights: FloatArray, slacks: FloatArray) -> float:
        return self.examples.penalty(weights) + float(self.examples.C @ slacks)

    def start(self) -> tuple[FloatArray, float]:
        """Feasible weights and their objective. They are zero, unless the user forbids that."""
        weights = self.feasible(np.zeros(self.model.size))
        if weights.any():
            return weights, self.objective(weights, self.separate(weights, np.inf).slacks)
        return weights, self.objective(weights, np.hstack([f.slacks_at_zero() for f in self.soft]))

    def separate(self, weights: FloatArray, deadline: float) -> Separation:
        """Ask every example's oracle.

        Raises:
            TimeoutError: If the deadline comes before the last batch starts.
        """
        expanded = self.model.expand(self.examples.scores(weights))

        def separate_batch(family: SoftFamily) -> Separation:
            if now() > deadline:
                raise TimeoutError
            return family.separate(expanded, deadline)

        parts = map_in_threads(separate_batch, self.soft, self.threads)
        rows = Rows.join([part.rows for part in parts])
        return Separation(rows, np.concatenate([part.slacks for part in parts]))
