"""Training data in numbers, and the learning problem that they pose."""

from dataclasses import dataclass

import numpy as np

from qpmaxsum._arrays import Array, FloatArray, IntArray
from qpmaxsum._checks import check_choice
from qpmaxsum.constraints.examples import Examples
from qpmaxsum.constraints.margin import Margin
from qpmaxsum.constraints.supermodular import Supermodular
from qpmaxsum.learning.task import Task
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.parametrisation import Parametrisation
from qpmaxsum.oracles.auto import AutoRelaxed, AutoSeparation
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.solve import ORACLES

CONSTRAINTS = (None, "supermodular")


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

    def task(self, C: float, threads: int) -> Task:
        data, model = self.data, self.model
        has_tables = model.size > model.n_unary and model.n_labels > 1
        supermodular = self.constraint == "supermodular" and has_tables
        if supermodular and model.pairwise == "potts" and model.n_labels >= 3:
            raise ValueError(
                f"with {model.n_labels} labels the only supermodular Potts table is constant: "
                "use pairwise='symmetric', or constraint=None"
            )
        oracle = self._separation_oracle(general=has_tables and not supermodular)
        margins = [
            Margin(
                batch,
                self.truth[batch.nodes],
                self.cost,
                oracle(batch.graphs, batch.samples.start),
                self.relaxed,
            )
            for batch in data.batches(model)
        ]
        examples = Examples(
            C=np.full(data.n_samples, C * self.example_weights, dtype=float),
            features=data.features,
            feature_start=data.node_start // data.nodes_per_row,
            outputs=model.outputs,
        )
        return Task(
            model, examples, margins, [Supermodular(model)] if supermodular else [], threads
        )

    def fingerprint(self) -> str:
        """Equal for two trainings if the rows of one are rows of the other."""
        options = repr((self.model, self.constraint, self.relaxed)).encode()
        return self.data.fingerprint(self.truth, self.cost, np.frombuffer(options, dtype=np.uint8))

    def _separation_oracle(self, general: bool) -> type[Oracle]:
        check_choice("oracle", self.oracle, ORACLES)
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
