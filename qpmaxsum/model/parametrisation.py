"""The weight vector w, and the unary weights and tables that it stands for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._ragged import Ragged, side_by_side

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
    """Expanded weights: `unary` is (outputs, F), and `tables` is (P, K, K).

    `shared` has the weights of the label features, if there are any.
    """

    unary: FloatArray
    tables: FloatArray
    potentials: FloatArray = field(default_factory=lambda: np.empty(0))
    shared: FloatArray | None = None

    @cached_property
    def unary_by_feature(self) -> FloatArray:
        return np.ascontiguousarray(self.unary.T)

    def current(self) -> "Weights":
        """The same arrays with nothing cached, for weights that a user may have edited."""
        return Weights(self.unary, self.tables, self.potentials, self.shared)


@dataclass(frozen=True)
class Parametrisation:
    """w lists the free unary weights, those of the tables, any shared ones, then any potentials.

    A row of features feeds `nodes_per_row` nodes, each with weight vectors of its own. That is
    one node, except in multi-label data. Unary weights with equal `unary_groups` are tied.
    """

    n_labels: int
    n_features: int
    n_edge_features: int
    pairwise: str | None = "full"
    nodes_per_row: int = 1
    unary_groups: tuple[int, ...] = ()
    n_potentials: int = 0
    # Checkpoints hold a digest of the repr.
    n_shared: int = field(default=0, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "unary_groups", tuple(self.unary_groups))
        size = self.outputs * self.n_features + self._n_table_entries + self.n_potentials
        if size > MAX_WEIGHTS:
            potentials = f" and {self.n_potentials:,} potentials" if self.n_potentials else ""
            raise ValueError(
                f"{self.n_labels:,} labels, {self.n_features:,} features{potentials} need "
                f"{size:,} weights, and the limit is {MAX_WEIGHTS:,}"
            )

    @property
    def outputs(self) -> int:
        """How many qualities a row of features yields."""
        return self.nodes_per_row * self.n_labels

    @property
    def n_unary(self) -> int:
        tying = self._unary_tying
        return self.outputs * self.n_features if tying is None else int(tying.shape[1])

    @property
    def n_pairwise(self) -> int:
        tying = self._table_tying
        return self._n_table_entries if tying is None else int(tying.shape[1])

    @property
    def size(self) -> int:
        return self.n_unary + self.n_pairwise + self.n_shared + self.n_potentials

    @property
    def shared_part(self) -> slice:
        """Where in w the weights of the label features lie."""
        return slice(self.n_unary + self.n_pairwise, self.size - self.n_potentials)

    @property
    def _n_table_entries(self) -> int:
        return self.n_edge_features * self.n_labels**2

    @cached_property
    def _unary_tying(self) -> sparse.csr_array | None:
        return tying_matrix(np.array(self.unary_groups)) if self.unary_groups else None

    @cached_property
    def _table_tying(self) -> sparse.csr_array | None:
        if self.pairwise == "full" or self.n_edge_features == 0:
            return None
        if self.pairwise is None:
            return sparse.csr_array((self._n_table_entries, 0))
        n_labels = self.n_labels
        table, row, column = np.indices((self.n_edge_features, n_labels, n_labels))
        if self.pairwise == "potts":
            return tying_matrix(2 * table + (row != column))
        low, high = np.minimum(row, column), np.maximum(row, column)
        return tying_matrix((table * n_labels + low) * n_labels + high)

    def untied(self, weights: Any) -> tuple[Any, Any]:
        """The flat unary weights and tables of w, which may be a cvxpy expression."""
        unary, tables = (
            weights[: self.n_unary],
            weights[self.n_unary : self.shared_part.start],
        )
        return (
            unary if self._unary_tying is None else self._unary_tying @ unary,
            tables if self._table_tying is None else self._table_tying @ tables,
        )

    def untied_tables(self, parameters: FloatArray) -> FloatArray:
        return parameters if self._table_tying is None else self._table_tying @ parameters

    def tied_tables(self, coefficients: FloatArray) -> FloatArray:
        return _tied(coefficients, self._table_tying)

    @property
    def l1_prices(self) -> FloatArray:
        """The p with Σ_i p_i |w_i| = the 1-norm of the expanded weights."""
        ones = np.ones((self.outputs, self.n_features)), np.ones(self._n_table_entries)
        return self.contract(Weights(*ones, shared=np.ones(self.n_shared)))

    def expand(self, weights: FloatArray) -> Weights:
        unary, tables = self.untied(weights)
        return Weights(
            unary.reshape(self.outputs, self.n_features),
            tables.reshape(self.n_edge_features, self.n_labels, self.n_labels),
            weights[self.size - self.n_potentials :],
            weights[self.shared_part] if self.n_shared else None,
        )

    def contract(self, weights: Weights) -> FloatArray:
        """The w whose expansion is nearest to `weights`. Potentials that do not fit become zero."""
        fitting = len(weights.potentials) == self.n_potentials
        potentials = weights.potentials if fitting else np.zeros(self.n_potentials)
        unary = _tied(weights.unary.ravel(), self._unary_tying)
        tables = _tied(weights.tables.ravel(), self._table_tying)
        shared = np.zeros(self.n_shared) if weights.shared is None else weights.shared
        return np.concatenate([unary, tables, shared, potentials])

    def rows(self, unary: Ragged | None, tables: Ragged) -> sparse.csr_array:
        """Linear functions of the expanded weights, as functions of w."""
        sides = [Ragged.blank(len(tables.start) - 1) if unary is None else unary, tables]
        for side, tying in enumerate([self._unary_tying, self._table_tying]):
            if tying is not None:
                sides[side] = Ragged.of(sides[side].to_csr(tying.shape[0]) @ tying)
        return side_by_side(sides[0], self.n_unary, sides[1]).to_csr(self.size)


def _tied(coefficients: Any, tying: sparse.csr_array | None) -> Any:
    return coefficients if tying is None else coefficients @ tying
