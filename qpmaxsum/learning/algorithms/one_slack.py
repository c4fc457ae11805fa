"""The 1-slack QP (Joachims, Finley and Yu 2009): the same driver, with all examples as one."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.family import Separation
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import MARGIN
from qpmaxsum.learning.task import Task
from qpmaxsum.model.parametrisation import Weights

MAX_ENUMERATED = 100_000


def with_one_slack(task: Task) -> Task:
    """Its rows are few and each sums many, so an idle one is worth keeping for long."""
    means, doubts = _Means(task), task.examples.doubts
    doubts = None if doubts is None else np.array([doubts @ means._shares**2])
    examples = replace(task.examples, C=task.examples.C.sum(keepdims=True), doubts=doubts)
    return replace(task, examples=examples, soft=[means], threads=1, patience=50)


@dataclass(frozen=True)
class _Means:
    """A row is the mean of one row from each example, weighted by C."""

    task: Task

    @property
    def _shares(self) -> FloatArray:
        return self.task.examples.C / (self.task.examples.C.sum() or 1.0)

    def slacks_at_zero(self) -> FloatArray:
        slacks = np.concatenate([family.slacks_at_zero() for family in self.task.soft])
        return np.array([self._shares @ slacks])

    def separate(self, weights: Weights, deadline: float) -> Separation:
        found = self.task.separate(self.task.model.contract(weights), deadline)
        z = sparse.csr_array(self.task.examples.combination(found.rows, self._shares)[None])
        row = Rows.of(MARGIN, z, float(self._shares @ found.rows.b), 0)
        return Separation(row, np.array([self._shares @ found.slacks]))

    def enumerate(self) -> Rows:
        every = self.task.enumerate()
        start = every._row_start
        if np.log(np.diff(start)).sum() > np.log(MAX_ENUMERATED):
            raise ValueError(f"the 1-slack QP has more than the limit of {MAX_ENUMERATED:,} rows")
        choices = np.array(list(itertools.product(*map(range, start[:-1], start[1:]))))[1:]
        parts = (
            np.tile(self._shares, len(choices)),
            choices.ravel(),
            choices.shape[1] * np.arange(len(choices) + 1),
        )
        means = sparse.csr_array(parts, shape=(len(choices), len(every)))
        return Rows.of(MARGIN, means @ every.z, means @ every.b, 0)
