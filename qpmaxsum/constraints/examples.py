"""What rows need to know about the examples that they belong to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray, owners
from qpmaxsum.constraints.row_kernels import RowData, add_blocks, dot_blocks
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.model.features import Matrix, Ragged, fold


@dataclass(frozen=True)
class Examples:
    """Each example's C and the features that factored rows refer to, with the rows' algebra.

    The last `n_unregularised` weights are left out of the norm. `extra` gives a user's cvxpy
    constraints on w, by name. The methods take rows that are sorted by example.
    """

    C: FloatArray
    features: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    feature_start: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    outputs: int = 1
    n_unregularised: int = 0
    extra: Callable[[Any], dict[str, Any]] | None = None

    @cached_property
    def _ragged_features(self) -> Ragged:
        return Ragged.of(self.features)

    def __reduce__(self) -> tuple[type, tuple]:
        # The cached view would be pickled as a second copy of the features, and `extra` cannot be.
        return Examples, (
            self.C,
            self.features,
            self.feature_start,
            self.outputs,
            self.n_unregularised,
        )

    def penalty(self, weights: FloatArray) -> float:
        """½‖w‖²."""
        counted = weights[: len(weights) - self.n_unregularised]
        return float(counted @ counted / 2)

    def for_kernels(self, rows: Rows) -> RowData:
        width = rows.factored.shape[1]
        return RowData(
            example=rows.example,
            direct=Ragged.of(rows.direct),
            factored=Ragged.of(rows.factored),
            features=self._ragged_features,
            feature_start=self.feature_start,
            n_features=self.features.shape[1],
            outputs=self.outputs,
            pending=np.zeros(width),
            is_pending=np.zeros(width, dtype=bool),
        )

    def violations(self, rows: Rows, weights: FloatArray) -> FloatArray:
        """b − ⟨w, z⟩ for each row."""
        if rows.factored.nnz == 0:
            return rows.b - rows.direct @ weights
        products = np.empty(len(rows))
        dot_blocks(self.for_kernels(rows), _runs(rows.example), weights, products)
        return rows.b - products

    def combination(self, rows: Rows, factors: FloatArray) -> FloatArray:
        """Σ_i factors[i] z_i."""
        if rows.factored.nnz == 0:
            return factors @ rows.direct
        total = np.zeros(rows.direct.shape[1])
        add_blocks(self.for_kernels(rows), _runs(rows.example), factors, total)
        return total

    def written_out(self, rows: Rows) -> sparse.csr_array:
        """The z as the rows of one matrix."""
        if rows.factored.nnz == 0:
            return rows.direct
        terms = Ragged.of(rows.factored)
        shift = self.outputs * self.feature_start[rows.example[owners(terms.start)]]
        terms = terms._replace(column=(terms.column + shift).astype(np.uint32))
        unary = fold(terms, self.features, self.outputs, by_output=True)
        unary.resize(rows.direct.shape)
        return rows.direct + unary


def _runs(values: IntArray) -> IntArray:
    """Offsets of the runs of equal values."""
    return np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1, [len(values)]])
