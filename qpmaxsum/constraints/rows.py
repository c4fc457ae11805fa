"""Rows ⟨w, z⟩ ≥ b − ξ of the QP [26], each with a record of where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray, offsets
from qpmaxsum._kernel import kernel
from qpmaxsum.model.features import Ragged

HARD = -1


@dataclass(frozen=True)
class Rows:
    """A list of rows. z is `direct` plus `factored`, multiplied out with the example's features.

    Attributes:
        b: The right sides.
        example: The example whose slack relaxes each row, or `HARD`.
        family: The number of each row's family.
        place: Which of its family's inequalities a row is, where the family can number them.
        direct: Coefficients of w.
        factored: Coefficients of the example's unary qualities. A short sample with many
            features takes far less room so.
        rival: The marginals of the labeling that a margin row guards against, where they are
            not on the true label. Its columns are those of `factored`.
    """

    b: FloatArray
    example: IntArray
    family: IntArray
    place: IntArray
    direct: sparse.csr_array
    factored: sparse.csr_array
    rival: sparse.csr_array

    @classmethod
    def of(
        cls,
        family: int,
        z: sparse.csr_array,
        b: FloatArray | float,
        example: IntArray | int,
        place: IntArray | int = -1,
    ) -> "Rows":
        """Rows that are written out in full."""
        count = z.shape[0]
        blank = _blank(count)
        numbers = (np.full(count, each, dtype=np.int64) for each in (example, family, place))
        return cls(np.full(count, b, dtype=float), *numbers, z, blank, blank)  # type: ignore[call-arg]

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(_stack(c) if sparse.issparse(c[0]) else np.concatenate(c) for c in columns))

    def interleaved(self, more: "Rows", chosen: IntArray) -> "Rows":
        """`Rows.join([self, more])[chosen]`, without the copy in between."""
        pairs = zip(vars(self).values(), vars(more).values(), strict=True)
        return Rows(
            *(
                _interleave(*pair, chosen) if sparse.issparse(pair[0]) else np.hstack(pair)[chosen]
                for pair in pairs
            )
        )

    def __len__(self) -> int:
        return len(self.b)

    def __getitem__(self, chosen: IntArray) -> "Rows":
        return Rows(*(column[chosen] for column in vars(self).values()))

    @property
    def entry_counts(self) -> IntArray:
        """How many coefficients each row stores."""
        return np.diff(self.direct.indptr) + np.diff(self.factored.indptr)

    @property
    def is_zero(self) -> BoolArray:
        """Which rows say ξ ≥ 0."""
        return (self.entry_counts == 0) & (self.b == 0) & (self.example != HARD)


@lru_cache(maxsize=8)
def _blank(count: int) -> sparse.csr_array:
    """Making a sparse array takes longer than separating a small sample."""
    return sparse.csr_array((count, 0))


def _stack(matrices: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The matrices on top of each other, as wide as the widest."""
    sizes = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    parts = (
        np.concatenate([matrix.data for matrix in matrices]),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32),
        np.cumsum(sizes, dtype=np.int32),
    )
    return sparse.csr_array(parts, shape=(len(sizes) - 1, max(m.shape[1] for m in matrices)))


def _interleave(
    top: sparse.csr_array, bottom: sparse.csr_array, chosen: IntArray
) -> sparse.csr_array:
    start = offsets(np.concatenate([np.diff(top.indptr), np.diff(bottom.indptr)])[chosen])
    out = Ragged(start, np.empty(start[-1], dtype=np.uint32), np.empty(start[-1]))
    _copy_rows(Ragged.of(top), Ragged.of(bottom), chosen, out)
    return out.to_csr(max(top.shape[1], bottom.shape[1]))


@kernel
def _copy_rows(top: Ragged, bottom: Ragged, chosen: IntArray, out: Ragged) -> None:
    n_top = len(top.start) - 1
    for row in range(len(chosen)):
        source, own = (top, chosen[row]) if chosen[row] < n_top else (bottom, chosen[row] - n_top)
        columns, values = source.column[source.start[own] :], source.value[source.start[own] :]
        to_columns, to_values = out.column[out.start[row] :], out.value[out.start[row] :]
        for index in range(out.start[row + 1] - out.start[row]):
            to_columns[index], to_values[index] = columns[index], values[index]
