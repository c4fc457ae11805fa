"""What the columns of rows refer to, and products with rows."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray, owners
from qpmaxsum._ragged import Matrix, Ragged, fold
from qpmaxsum.qp.row_loops import RowData, add_blocks, dot_blocks
from qpmaxsum.qp.rows import Rows


class FamilyName(NamedTuple):
    """What tables call a family, and the constraint of `svm_primal` that holds its rows.

    With no `constraint`, the rows are in "hard" or "margin".
    """

    name: str
    constraint: str | None = None


@dataclass(frozen=True)
class RowSpace:
    """The weights, and the features that the `factored` parts of rows multiply.

    Example j has the rows of `features` from `feature_start[j]` on. w starts with `outputs` weight
    vectors over those features. The methods take rows that are sorted by example.

    Attributes:
        families: The names that go with `Rows.family`. The first family has the zero rows.
        source: The training set that the rows came from. Only reports read it.
        is_one_slack: Whether each row is a mean over all samples.
    """

    n_weights: int
    features: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    feature_start: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    outputs: int = 1
    families: tuple[FamilyName, ...] = (FamilyName("margin"),)
    source: Any = None
    is_one_slack: bool = False

    def __reduce__(self) -> tuple[type, tuple]:
        # Cached values would be pickled as copies.
        return RowSpace, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _ragged_features(self) -> Ragged:
        return Ragged.of(self.features)

    @cached_property
    def _compact_features(self) -> Ragged:
        """In single precision if that loses nothing. Factored rows wait mostly on memory."""
        features = self._ragged_features
        # `moments` squares them.
        single = features.value.clip(-1e18, 1e18).astype(np.float32)
        return features._replace(value=single) if (single == features.value).all() else features

    def row_data(self, rows: Rows) -> RowData:
        """The rows as compiled loops read them."""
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

    def products(self, rows: Rows, vector: FloatArray) -> FloatArray:
        """The plain product of each z with a vector."""
        if rows.factored.nnz == 0:
            return rows.direct @ vector
        products = np.empty(len(rows))
        dot_blocks(self.row_data(rows), _runs(rows.example), _writable(vector), products)
        return products

    def combination(self, rows: Rows, factors: FloatArray) -> FloatArray:
        """Σ_i factors[i] z_i."""
        if rows.factored.nnz == 0:
            return factors @ rows.direct
        total = np.zeros(self.n_weights)
        add_blocks(self.row_data(rows), _runs(rows.example), _writable(factors), total)
        return total

    def moments(self, rows: Rows, factors: FloatArray) -> FloatArray:
        """About Σ_i factors[i] z_ik² for each weight k: terms of one entry are squared apart."""
        data = self.row_data(rows)
        direct = _squared(data.direct)
        if rows.factored.nnz == 0:
            return factors @ direct.to_csr(self.n_weights)
        factored, features = _squared(data.factored), _squared(data.features)
        squares = data._replace(direct=direct, factored=factored, updates=features)
        total = np.zeros(self.n_weights)
        add_blocks(squares, _runs(rows.example), factors, total)
        return total

    def written_out(self, rows: Rows) -> sparse.csr_array:
        """The z as the rows of one matrix."""
        if rows.factored.nnz == 0:
            return rows.direct
        terms = Ragged.of(rows.factored)
        shift = self.outputs * self.feature_start[rows.example[owners(terms.start)]]
        terms = terms._replace(column=(terms.column + shift).astype(np.uint32))
        multiplied = fold(
            terms, self._ragged_features, self.features.shape[1], self.outputs, by_output=True
        )
        return rows.direct + multiplied.to_csr(self.n_weights)


def _squared(matrix: Ragged) -> Ragged:
    return matrix._replace(value=np.square(matrix.value))


def _runs(values: IntArray) -> IntArray:
    """Offsets of the runs of equal values."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])


def _writable(vector: FloatArray) -> FloatArray:
    """numba would compile each loop again for a read-only array."""
    return np.require(vector, float, ["C", "W"])
