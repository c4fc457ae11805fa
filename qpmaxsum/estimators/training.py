"""Training data in numbers, and the learning problem that they pose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qpmaxsum._arrays import Array, FloatArray, IntArray
from qpmaxsum._checks import check_choice
from qpmaxsum.constraints.examples import Examples
from qpmaxsum.constraints.family import SoftFamily
from qpmaxsum.constraints.margin import Margin
from qpmaxsum.constraints.strictly_trivial import StrictlyTrivial
from qpmaxsum.constraints.supermodular import Supermodular
from qpmaxsum.learning.task import Task
from qpmaxsum.model.dataset import Batch, Dataset
from qpmaxsum.model.parametrisation import Parametrisation
from qpmaxsum.oracles.auto import AutoRelaxed, AutoSeparation
from qpmaxsum.oracles.base import Oracle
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

    def task(self, C: float, threads: int) -> Task:
        data, model = self.data, self.model
        check_choice("oracle", self.oracle, ORACLES)
        has_tables = model.n_pairwise > 0 and model.n_labels > 1
        supermodular = self.constraint == "supermodular" and has_tables
        if supermodular and model.pairwise == "potts" and model.n_labels >= 3:
            raise ValueError(
                f"with {model.n_labels} labels the only supermodular Potts table is constant: "
                "use pairwise='symmetric', or constraint=None"
            )
        examples = Examples(
            C=np.full(data.n_samples, C * self.example_weights, dtype=float),
            features=data.features,
            feature_start=data.node_start // data.nodes_per_row,
            outputs=model.outputs,
            n_unregularised=0 if self.regularise_potentials else model.n_potentials,
            extra=self.extra,
        )
        soft = [
            self._family(batch, has_tables and not supermodular) for batch in data.batches(model)
        ]
        task = Task(model, examples, soft, [Supermodular(model)] if supermodular else [], threads)
        if self.extra is None:
            return task
        from qpmaxsum.learning.confinement import Confinement

        return replace(task, hard=[Confinement(task.initial()), *task.hard])

    def _family(self, batch: Batch, general: bool) -> SoftFamily:
        truth = self.truth[batch.nodes]
        if self.constraint == "strictly_trivial":
            first_edge = self.data.edge_start[batch.samples.start] * (self.model.n_potentials > 0)
            return StrictlyTrivial(batch, truth, int(2 * first_edge * self.model.n_labels))
        oracle = self._separation_oracle(general)(batch.graphs, batch.samples.start)
        return Margin(batch, truth, self.cost, oracle, self.relaxed)

    def require_exact_oracle(self, learner: str) -> None:
        if self.constraint == "strictly_trivial":
            return
        if self.oracle in ("trws", "lp"):
            raise ValueError(f"{learner} needs an exact oracle, which {self.oracle!r} is not")
        if self.oracle != "auto" or self.constraint == "supermodular":
            return
        for batch in self.data.batches(self.model):
            for graph in np.flatnonzero(~AutoSeparation(batch.graphs).is_always_exact):
                raise ValueError(
                    f"{learner} needs an exact oracle, and sample {batch.samples.start + graph} "
                    "is too large a graph with cycles: pass constraint='supermodular' or "
                    "'strictly_trivial', or oracle='search' if you can wait"
                )

    def fingerprint(self) -> str:
        """Equal for two trainings if the rows of one are rows of the other."""
        options = repr(
            (self.model, self.constraint, self.relaxed, self.regularise_potentials)
        ).encode()
        return self.data.fingerprint(self.truth, self.cost, np.frombuffer(options, dtype=np.uint8))

    def _separation_oracle(self, general: bool) -> type[Oracle]:
        if self.oracle == "mincut" and general:
            raise ValueError(
                "oracle='mincut' needs supermodular tables: "
                "pass constraint='supermodular', or oracle='auto'"
            )
        if self.relaxed and self.oracle not in ("auto", "lp", "tree", "mincut"):
            raise ValueError(
                f"relaxed=True takes its rows from the LP, which oracle={self.oracle!r} "
                "does not solve: pass oracle='auto' or 'lp'"
            )
        if self.oracle == "auto":
            return AutoRelaxed if self.relaxed else AutoSeparation
        return ORACLES[self.oracle]
