"""One input to a classifier: a graph with features."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qpmaxsum._arrays import keeping_mask
from qpmaxsum.maxsum.graphs import chain_edges, grid_edges
from qpmaxsum.model.columns import Names, names_of
from qpmaxsum.model.features import size_in_bytes


class Sample:
    """A graph whose qualities are q_t(y) = ⟨w_y, x_t⟩ and g_tt' = Σ_f e_f(tt') W_f.

    Args:
        features: The node features x, as a dense or sparse (n, F) array.
        edges: An (E, 2) array of node numbers. Tables are indexed [label of edges[e, 0], label
            of edges[e, 1]], so an edge's direction matters.
        edge_features: The edge features e, as a dense or sparse (E, P) array. By default all
            edges share one table.
        shape: The shape of this sample's labels and predictions. It is (n,) by default.

    The arrays are not copied. `fit` and `predict` check them, so that errors can name the sample.
    The columns of data frames are matched by name, between samples and with a fitted model.
    """

    # Samples that were pickled before names were kept have none.
    _columns: Names | None = None
    _edge_columns: Names | None = None

    def __init__(
        self,
        features: ArrayLike | sparse.sparray,
        edges: ArrayLike | None = None,
        edge_features: ArrayLike | sparse.sparray | None = None,
        *,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        self.features = _as_matrix(features, "features", "(n, F)")
        self.edges = keeping_mask([] if edges is None else edges)
        if self.edges.size == 0:
            self.edges = np.empty((0, 2), dtype=np.int64)
        self.edge_features = (
            None if edge_features is None else _as_matrix(edge_features, "edge_features", "(E, P)")
        )
        self._columns, self._edge_columns = names_of(features), names_of(edge_features)
        self.shape = (self.n_nodes,) if shape is None else tuple(shape)
        if prod(self.shape) != self.n_nodes:
            raise ValueError(f"shape {self.shape} does not hold {self.n_nodes} nodes")

    @classmethod
    def chain(cls, features: ArrayLike | sparse.sparray) -> "Sample":
        """A sequence, from (n, F) features. One table scores each label and the next."""
        matrix = _as_matrix(features, "features", "(n, F)")
        sample = cls(matrix, chain_edges(matrix.shape[0]))
        sample._columns = names_of(features)
        return sample

    @classmethod
    def grid(cls, features: ArrayLike, neighbours: int = 4, *, one_table: bool = False) -> "Sample":
        """An image, from (H, W, F) features, or (H, W) for one feature.

        Args:
            features: Each pixel's features.
            neighbours: 4, or 8 to add the diagonals.
            one_table: Whether all edges share a table. By default each direction has its own:
                left to right, top to bottom, then down-right and down-left.
        """
        image = keeping_mask(features)
        if image.ndim not in (2, 3):
            raise ValueError(f"a grid's features must have shape (H, W, F), not {image.shape}")
        height, width, depth = np.atleast_3d(image).shape
        by_direction = grid_edges(height, width, neighbours)
        directions = np.repeat(
            np.eye(len(by_direction), dtype=np.int8), list(map(len, by_direction)), axis=0
        )
        return cls(
            image.reshape(height * width, depth),
            np.concatenate(by_direction),
            None if one_table else directions,
            shape=(height, width),
        )

    @property
    def n_nodes(self) -> int:
        return int(self.features.shape[0])

    def __sizeof__(self) -> int:
        """With its arrays, which is how dask tells whether it is cheap to move."""
        return sum(map(size_in_bytes, (self.features, self.edges, self.edge_features)))

    def __repr__(self) -> str:
        nodes = "×".join(map(str, self.shape))
        return (
            f"<Sample: {nodes} nodes, {len(self.edges)} edges, {self.features.shape[1]} features>"
        )


def _as_matrix(values: Any, name: str, expected: str) -> Any:
    matrix = values if sparse.issparse(values) else keeping_mask(values)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have shape {expected}, not {matrix.shape}")
    return matrix
