"""Training data in numbers, and the learning problem that they pose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import Array, FloatArray, IntArray
from qpmaxsum.constraints.examples import Examples
from qpmaxsum.constraints.family import SoftFamily
from qpmaxsum.constraints.margin import Margin
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.slack_rescaled import SlackRescaled
from qpmaxsum.constraints.strictly_trivial import StrictlyTrivial
from qpmaxsum.constraints.supermodular import Supermodular
from qpmaxsum.learning.task import Task
from qpmaxsum.model.dataset import Batch, Dataset
from qpmaxsum.model.kernels import KernelMatrix, KernelSpace
from qpmaxsum.model.parametrisation import Parametrisation
from qpmaxsum.oracles.auto import AutoRelaxed, AutoSeparation
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.loss_scaled import LossScaled
from qpmaxsum.oracles.solve import ORACLES

CONSTRAINTS = (None, "supermodular", "strictly_trivial")


@dataclass(frozen=True)
class Training:
    """`truth` holds places in `classes`, and `example_weights` scale each example's C."""

    data: Dataset
    truth: IntArray
    classes: Array
    model: Parametrisation
    cost: FloatArray
    example_weights: FloatArray | float = 1.0
    constraint: str | None = None
    oracle: str = "auto"
    relaxed: bool = False
    regularise_potentials: bool = True
    extra: Callable[[Any], dict[str, Any]] | None = None
    rescaling: str = "margin"
    penalty: str = "l2"
    kernel_space: KernelSpace | None = None

    @property
    def has_tables(self) -> bool:
        return self.model.n_pairwise > 0 and self.model.n_labels > 1

    @property
    def is_supermodular(self) -> bool:
        return self.constraint == "supermodular" and self.has_tables

    @property
    def _kernel_matrix(self) -> KernelMatrix | None:
        return self.kernel_space.matrix if self.kernel_space else None

    def task(self, C: float, threads: int) -> Task:
        data, model = self.data, self.model
        examples = Examples(
            C=np.full(data.n_samples, C * self.example_weights, dtype=float),
            features=data.features,
            feature_start=data.node_start // data.nodes_per_row,
            outputs=model.outputs,
            n_unregularised=0 if self.regularise_potentials else model.n_potentials,
            l1_prices=model.l1_prices if self.penalty == "l1" else None,
            kernel=self._kernel_matrix,
            doubts=self._kernel_doubts(),
            extra=self.extra,
        )
        soft = [self._family(batch) for batch in data.batches(model)]
        hard = [Supermodular(model)] if self.is_supermodular else []
        task = Task(model, examples, soft, hard, threads, self._part)
        if self.extra is None:
            return task
        from qpmaxsum.learning.confinement import Confinement

        return replace(task, hard=[Confinement(task.initial()), *task.hard])

    def _kernel_doubts(self) -> FloatArray | None:
        """Multipliers that sum to s give a node coefficients with ½‖a‖² ≤ (s · a row's scale)²."""
        if self.kernel_space is None:
            return None
        sizes = np.diff(self.data.node_start)
        scales = sizes * self.cost.max() if self.rescaling == "slack" else 1.0
        return self.kernel_space.error * sizes * scales**2

    def _part(self, first: int, stop: int) -> Margin:
        return self._margin(self.data.batch(first, stop, self.model))

    def _family(self, batch: Batch) -> SoftFamily:
        if self.constraint != "strictly_trivial":
            return self._margin(batch)
        first_edge = self.data.edge_start[batch.samples.start] * (self.model.n_potentials > 0)
        first_potential = int(2 * first_edge * self.model.n_labels)
        return StrictlyTrivial(batch, self.truth[batch.nodes], first_potential)

    def _margin(self, batch: Batch) -> Margin:
        truth, first = self.truth[batch.nodes], batch.samples.start
        by_kernel = self._kernel_matrix is not None
        if self.rescaling == "slack":
            scaled = LossScaled(batch.graphs, truth, self.cost, first)
            return SlackRescaled(batch, truth, self.cost, scaled, False, by_kernel)
        oracle: type[Oracle] = ORACLES[self.oracle]
        if self.oracle == "auto":
            oracle = AutoRelaxed if self.relaxed else AutoSeparation
        return Margin(batch, truth, self.cost, oracle(batch.graphs, first), self.relaxed, by_kernel)

    def truth_of(self, example: int) -> IntArray:
        return self.truth[slice(*self.data.node_start[example : example + 2])]

    def rival_of(self, rows: Rows, row: int) -> sparse.csr_array:
        return rows.rival[[row]]

    def keep_rivals_of(self, rows: Rows) -> None:
        """Others may go. In one process, each row holds its own."""

    def fingerprint(self, one_slack: bool = False) -> str:
        """Equal for two trainings if the rows of one are rows of the other."""
        options = self.model, self.constraint, self.relaxed, self.regularise_potentials
        text = repr((*options, self.rescaling, one_slack)).encode()
        support = self.kernel_space.support if self.kernel_space else 0
        return self.data.fingerprint(self.truth, self.cost, np.frombuffer(text, np.uint8), support)
