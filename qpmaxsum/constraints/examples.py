"""What rows need to know about the examples that they belong to."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray, owners
from qpmaxsum.constraints.row_kernels import RowData, add_blocks, dot_blocks
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.model.features import Matrix, Ragged, fold
from qpmaxsum.model.kernels import KernelMatrix


@dataclass(frozen=True)
class Examples:
    """Each example's C and the features that factored rows refer to, with the rows' algebra.

    The last `n_unregularised` weights are left out of the norm, and `l1_prices` make it the
    1-norm. With a `kernel`, w and z are coefficients of the training nodes. `extra` gives a user's
    cvxpy constraints on w, by name. The methods take rows that are sorted by example.

    A kernel matrix is known only to its rounding, which can hide a small feature beside a large
    one. So an example that spends s on rivals lowers the dual objective by its `doubts` times s².
    """

    C: FloatArray
    features: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    feature_start: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    outputs: int = 1
    n_unregularised: int = 0
    l1_prices: FloatArray | None = None
    kernel: KernelMatrix | None = None
    doubts: FloatArray | None = None
    extra: Callable[[Any], dict[str, Any]] | None = None

    @cached_property
    def _ragged_features(self) -> Ragged:
        return Ragged.of(self.features)

    @cached_property
    def _compact_features(self) -> Ragged:
        """In single precision if that loses nothing. Factored rows wait mostly on memory."""
        features = self._ragged_features
        with np.errstate(over="ignore"):
            single = features.value.astype(np.float32)
        return features._replace(value=single) if (single == features.value).all() else features

    def __reduce__(self) -> tuple[type, tuple]:
        # Cached values would be pickled as copies, and `extra` cannot be.
        return Examples, tuple(getattr(self, each.name) for each in fields(self)[:-1])

    @property
    def is_strictly_convex(self) -> bool:
        return self.n_unregularised == 0 and self.l1_prices is None

    def scores(self, weights: FloatArray) -> FloatArray:
        """The vector whose plain product with z is ⟨w, z⟩. Without a kernel, that is w."""
        if self.kernel is None:
            return weights
        for known, scores in self._recent_scores:
            if known is weights:
                return scores
        n_unary = self.outputs * self.features.shape[1]
        qualities = self.kernel.times(weights[:n_unary].reshape(self.outputs, -1))
        self._recent_scores.append((weights, np.append(qualities, weights[n_unary:])))
        return self._recent_scores[-1][1]

    @cached_property
    def _recent_scores(self) -> deque[tuple[FloatArray, FloatArray]]:
        return deque(maxlen=3)

    def penalty(self, weights: FloatArray) -> float:
        """½‖w‖², or ‖w‖₁."""
        if self.l1_prices is not None:
            return float(self.l1_prices @ np.abs(weights))
        in_norm = len(weights) - self.n_unregularised
        return float(weights[:in_norm] @ self.scores(weights)[:in_norm] / 2)

    def dual_objective(self, gain: float, combination: FloatArray) -> float:
        """The bound from ⟨b, α⟩ and Σ α z. Under ‖w‖₁, α shrinks until it is feasible."""
        if self.l1_prices is not None:
            return gain / float(np.abs(combination / self.l1_prices).max(initial=1.0))
        return gain - self.penalty(combination)

    def pages(self, rows: RowData) -> Iterator[tuple[slice, RowData]]:
        """Ranges of examples, each with the data to add their rows to `scores`."""
        if self.kernel is None:
            yield slice(0, len(self.C)), rows
            return
        for examples, page in self.kernel.pages():
            first = int(self.feature_start[examples.start])
            yield examples, rows._replace(updates=Ragged.of(page), first_update=first)

    def for_kernels(self, rows: Rows) -> RowData:
        width = rows.factored.shape[1]
        features = self._compact_features if width else self._ragged_features
        return RowData(
            example=rows.example,
            direct=Ragged.of(rows.direct),
            factored=Ragged.of(rows.factored),
            features=features,
            updates=features,
            first_update=0,
            feature_start=self.feature_start,
            n_features=self.features.shape[1],
            outputs=self.outputs,
            pending=np.zeros(width),
            is_pending=np.zeros(width, dtype=bool),
        )

    def violations(self, rows: Rows, weights: FloatArray) -> FloatArray:
        """b − ⟨w, z⟩ for each row."""
        weights = self.scores(weights)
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
        unary = fold(
            terms, self._ragged_features, self.features.shape[1], self.outputs, by_output=True
        )
        return rows.direct + unary.to_csr(rows.direct.shape[1])


def _runs(values: IntArray) -> IntArray:
    """Offsets of the runs of equal values."""
    return np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1, [len(values)]])
