"""Rows ⟨w, z⟩ ≥ b − ξ of the QP [26], each with a record of where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray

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
        blank = sparse.csr_array((count, 0))
        numbers = (np.full(count, each, dtype=np.int64) for each in (example, family, place))
        return cls(np.full(count, b, dtype=float), *numbers, z, blank, blank)  # type: ignore[call-arg]

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(_stack(c) if sparse.issparse(c[0]) else np.concatenate(c) for c in columns))

    def __len__(self) -> int:
        return len(self.b)

    def __getitem__(self, chosen: IntArray) -> "Rows":
        return Rows(*(column[chosen] for column in vars(self).values()))

    @property
    def entry_counts(self) -> IntArray:
        """How many coefficients each row stores."""
        return np.diff(self.direct.indptr) + np.diff(self.factored.indptr)

    @property
    def is_zero(self) -> np.ndarray:
        """Which rows say ξ ≥ 0."""
        return (self.entry_counts == 0) & (self.b == 0) & (self.example != HARD)


def _stack(matrices: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The matrices on top of each other, as wide as the widest."""
    sizes = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    parts = (
        np.concatenate([matrix.data for matrix in matrices]),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32),
        np.cumsum(sizes, dtype=np.int32),
    )
    return sparse.csr_array(parts, shape=(len(sizes) - 1, max(m.shape[1] for m in matrices)))
