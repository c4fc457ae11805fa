"""The weight vector w, and the unary weights and tables that it stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray

TYINGS = ("full", "symmetric", "potts", None)
MAX_WEIGHTS = 200_000_000


def tying_matrix(groups: IntArray) -> sparse.csr_array:
    """The map from one parameter per group to entries that are equal within each group.

    Its columns are orthonormal, so ‖w‖ is the norm of the expanded entries.
    """
    _, group, sizes = np.unique(groups.ravel(), return_inverse=True, return_counts=True)
    return sparse.csr_array((1 / np.sqrt(sizes[group]), group, np.arange(len(group) + 1)))


@dataclass(frozen=True)
class Weights:
    """Expanded weights: `unary` is (outputs, F), and `tables` is (P, K, K)."""

    unary: FloatArray
    tables: FloatArray

    @cached_property
    def unary_by_feature(self) -> FloatArray:
        return np.ascontiguousarray(self.unary.T)


@dataclass(frozen=True)
class Parametrisation:
    """w lists the unary weights, output by output, and then the tables' free parameters.

    A row of features feeds `nodes_per_row` nodes, each with weight vectors of its own.
    That is one node, except in multi-label data.
    """

    n_labels: int
    n_features: int
    n_edge_features: int
    pairwise: str | None = "full"
    nodes_per_row: int = 1

    def __post_init__(self) -> None:
        size = self.n_unary + self.n_edge_features * self.n_labels**2
        if size > MAX_WEIGHTS:
            raise ValueError(
                f"{self.n_labels:,} labels and {self.n_features:,} features need {size:,} "
                f"weights, and the limit is {MAX_WEIGHTS:,}"
            )

    @property
    def outputs(self) -> int:
        """How many qualities a row of features yields."""
        return self.nodes_per_row * self.n_labels

    @property
    def n_unary(self) -> int:
        return self.outputs * self.n_features

    @property
    def size(self) -> int:
        if self._tying is None:
            return self.n_unary + self.n_edge_features * self.n_labels**2
        return self.n_unary + int(self._tying.shape[1])

    @cached_property
    def _tying(self) -> sparse.csr_array | None:
        if self.pairwise == "full" or self.n_edge_features == 0:
            return None
        n_labels = self.n_labels
        if self.pairwise is None:
            return sparse.csr_array((self.n_edge_features * n_labels**2, 0))
        table, row, column = np.indices((self.n_edge_features, n_labels, n_labels))
        if self.pairwise == "potts":
            return tying_matrix(2 * table + (row != column))
        low, high = np.minimum(row, column), np.maximum(row, column)
        return tying_matrix((table * n_labels + low) * n_labels + high)

    def expand(self, weights: FloatArray) -> Weights:
        unary, tables = weights[: self.n_unary], weights[self.n_unary :]
        if self._tying is not None:
            tables = self._tying @ tables
        return Weights(
            unary.reshape(self.outputs, self.n_features),
            tables.reshape(self.n_edge_features, self.n_labels, self.n_labels),
        )

    def contract(self, weights: Weights) -> FloatArray:
        """The w whose expansion is nearest to `weights`."""
        tables = weights.tables.ravel()
        if self._tying is not None:
            tables = tables @ self._tying
        return np.concatenate([weights.unary.ravel(), tables])

    def rows(self, unary: sparse.csr_array | None, tables: sparse.csr_array) -> sparse.csr_array:
        """Linear functions of the expanded weights, as functions of w."""
        if self._tying is not None:
            tables = tables @ self._tying
        if unary is not None:
            return sparse.hstack([unary, tables], format="csr")
        shifted = tables.data, tables.indices + np.int32(self.n_unary), tables.indptr
        return sparse.csr_array(shifted, shape=(tables.shape[0], self.size))
