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


@dataclass(frozen=True)
class Task:
    """`soft` has a family for each batch of examples, in the examples' order."""

    model: Parametrisation
    examples: Examples
    soft: Sequence[SoftFamily]
    hard: Sequence[HardFamily] = ()
    threads: int = 1

    def initial(self) -> WorkingSet:
        """All hard rows, and each example's zero row."""
        return WorkingSet._start(self.examples, self.model.size, [f.initial() for f in self.hard])

    def enumerate(self) -> WorkingSet:
        """All rows. For tiny cases only."""
        rows = [f.initial() for f in self.hard] + [f.enumerate() for f in self.soft]
        return WorkingSet._start(self.examples, self.model.size, rows)

    def feasible(self, weights: FloatArray) -> FloatArray:
        """Nearby weights that satisfy the hard rows exactly."""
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
        expanded = self.model.expand(weights)

        def separate_batch(family: SoftFamily) -> Separation:
            if now() > deadline:
                raise TimeoutError
            return family.separate(expanded, deadline)

        parts = map_in_threads(separate_batch, self.soft, self.threads)
        rows = Rows.join([part.rows for part in parts])
        return Separation(rows, np.concatenate([part.slacks for part in parts]))
