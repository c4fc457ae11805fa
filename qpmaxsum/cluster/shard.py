"""One partition's share of a fit, on its worker."""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import Array, FloatArray
from qpmaxsum._clock import now
from qpmaxsum.cluster.calls import counting_from
from qpmaxsum.cluster.wire import Packed, narrowed
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.algorithms.one_slack import with_one_slack
from qpmaxsum.learning.task import Task
from qpmaxsum.model.features import size_in_bytes
from qpmaxsum.model.parametrisation import Weights


class Reply(NamedTuple):
    """What a round brings back. z is multiplied out, so the master needs no features."""

    z: Packed
    b: Array
    example: Array
    slacks: FloatArray
    rivals_digest: bytes


class Shard:
    """`first` is the number of the partition's first sample in the whole data set."""

    def __init__(self, training: Training, first: int) -> None:
        self.training, self.first = training, first
        # Oracles keep work between calls, and dask may redo a lost round beside the current one.
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple]:
        return Shard, (self.training, self.first)

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a partition to an idle worker."""
        data = self.training.data
        parts = data.features, data.edges, data.edge_features, self.training.truth
        return sum(map(size_in_bytes, parts))

    @cached_property
    def _task(self) -> Task:
        return self.training.task(1.0, 1)

    def slacks_at_zero(self, one_slack: bool) -> FloatArray:
        with self._lock, counting_from(self.first):
            task = with_one_slack(self._task) if one_slack else self._task
            return np.concatenate([family.slacks_at_zero() for family in task.soft])

    def separate(
        self, weights: Weights, seconds: float, one_slack: bool
    ) -> tuple[Reply, Packed] | tuple[None, None]:
        """The reply, and the rivals, which stay here. Both are None if the time runs out."""
        deadline = now() + seconds
        with self._lock, counting_from(self.first):
            task = with_one_slack(self._task) if one_slack else self._task
            try:
                found = task.separate(task.model.contract(weights), deadline)
            except TimeoutError:
                return None, None
        rows = found.rows
        z, rivals = Packed.of(task.examples.written_out(rows)), Packed.of(rows.rival)
        b, example = narrowed(rows.b), narrowed(rows.example)
        return Reply(z, b, example, found.slacks, rivals.digest()), rivals
