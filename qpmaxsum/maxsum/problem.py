"""One max-sum problem."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import (
    Array,
    FloatArray,
    IntArray,
    frozen,
    offsets,
    owner_of,
    segment_maxima,
    segment_sums,
    unmasked,
)
from qpmaxsum.maxsum import polytope, sizes
from qpmaxsum.maxsum.consistency import strike_unsupported
from qpmaxsum.maxsum.display import problem_html
from qpmaxsum.maxsum.edge_weights import grid_weights, with_weights
from qpmaxsum.maxsum.graphs import Graphs, as_edges, find_bad_edge, lattice_edges
from qpmaxsum.maxsum.supermodularity import supermodular_tables

Blocks = Array | list[Array]


class MaxSumProblem:
    """Maximise F(y) = Σ_t q_t(y_t) + Σ_tt' g_tt'(y_t, y_t') over the labelings y of a graph.

    Args:
        unary: The qualities q, as an (n, K) array or a list of vectors of any lengths.
        edges: An (E, 2) array of node numbers. It may be empty.
        pairwise: The qualities g: one shared (K, K) table, an (E, K, K) array or a list of
            tables, each indexed [label of edges[e, 0], label of edges[e, 1]].
        edge_weights: A finite number for each edge, which multiplies its table. A shared table is
            still stored once. A forbidden pair stays forbidden, whatever the weight.

    A quality of −∞ forbids a label or a pair. The problem keeps a copy of its input.
    """

    # The labels' names, where a classifier posed the problem.
    _classes: list[Any] | None = None

    def __init__(
        self,
        unary: ArrayLike | Sequence[ArrayLike],
        edges: ArrayLike | None = None,
        pairwise: ArrayLike | Sequence[ArrayLike] | None = None,
        *,
        edge_weights: ArrayLike | None = None,
    ) -> None:
        self._unary, shapes = _flatten(unary, 1, "unary")
        label_counts = shapes[:, 0]
        if len(label_counts) == 0:
            raise ValueError("a problem needs at least one node")
        if (label_counts == 0).any():
            raise ValueError(f"node {label_counts.argmin()} has no labels")
        edges = as_edges(edges).copy()
        sizes, edge_start = np.array([len(label_counts)]), np.array([0, len(edges)])
        if bad := find_bad_edge(edges, edge_start, sizes):
            raise ValueError(bad[1])
        self._tables, table_shapes, edge_table = _read_tables(pairwise, label_counts, edges)
        self._graphs = Graphs(
            node_start=offsets(sizes),
            edge_start=edge_start,
            edges=edges,
            label_start=offsets(label_counts),
            edge_table=edge_table,
            table_start=offsets(table_shapes.prod(axis=1)),
            table_width=table_shapes[:, 1].copy(),
        )
        self._check_qualities()
        if edge_weights is not None:
            self._graphs, self._tables = with_weights(self._graphs, self._tables, edge_weights)

    @classmethod
    def grid(
        cls,
        unary: ArrayLike,
        pairwise: ArrayLike,
        *,
        edge_weights: ArrayLike | Sequence[ArrayLike] | None = None,
    ) -> "MaxSumProblem":
        """An image whose pixels have 4 neighbours, or a volume whose voxels have 6.

        Nodes are numbered row by row, so `labels.reshape(unary.shape[:-1])` is the picture.
        The edges go to the right, then down, then to the next slice, each kind row by row.

        Args:
            unary: The qualities q, as an (H, W, K) or a (D, H, W, K) array.
            pairwise: One (K, K) table, or one for each edge.
            edge_weights: A number for each edge, or a list with an array for each axis, in the
                shape of `np.diff` along it: (H, W − 1) and (H − 1, W) for an image.
        """
        image = unmasked(unary, "unary")
        if image.ndim not in (3, 4):
            raise ValueError(
                f"a grid's unary must have shape (H, W, K) or (D, H, W, K), not {image.shape}"
            )
        shape = image.shape[:-1]
        return cls(
            image.reshape(prod(shape), image.shape[-1]),
            np.concatenate(lattice_edges(shape)),
            pairwise,
            edge_weights=grid_weights(edge_weights, shape),
        )

    @staticmethod
    def from_factors(
        label_counts: ArrayLike, factors: Iterable[tuple[Sequence[int], ArrayLike]]
    ) -> "MaxSumProblem":
        """Maximise a sum of factors of any arity.

        Labelings name the variables only. Each factor of three or more variables adds a node after
        them, as in `read_uai`. The LP, the integer program and elimination keep it whole.

        Args:
            label_counts: How many labels each variable has.
            factors: Pairs (scope, table). The scope lists distinct variables in any order, and the
                table of qualities has an axis for each of them.
        """
        from qpmaxsum.maxsum.factor_problem import checked_problem

        return checked_problem(label_counts, factors)

    @classmethod
    def _from_flat(cls, graphs: Graphs, unary: FloatArray, tables: FloatArray) -> "MaxSumProblem":
        problem = cls.__new__(cls)
        problem._graphs, problem._unary, problem._tables = graphs, unary, tables
        return problem

    @property
    def _stored(self) -> tuple[Graphs, FloatArray, FloatArray]:
        """The problem as a batch of one, which is how the rest of the package reads it."""
        return self._graphs, self._unary, self._tables

    @property
    def _flat(self) -> tuple[Graphs, FloatArray, FloatArray]:
        """`_stored`, for code that knows no edge weights."""
        graphs, tables = self._graphs.unweighted(self._tables, "this method")
        return graphs, self._unary, tables

    @property
    def n_nodes(self) -> int:
        return self._graphs.n_nodes

    @property
    def label_counts(self) -> IntArray:
        """How many labels each node has."""
        return self._graphs.label_counts

    @property
    def edges(self) -> IntArray:
        return frozen(self._graphs.edges)

    @property
    def theta(self) -> FloatArray:
        """All qualities as one vector θ: each node's labels, then each edge's pairs by rows."""
        return polytope.flat_qualities(*self._stored)

    @property
    def unary(self) -> Blocks:
        """A copy of q, indexed `[node][label]`."""
        return self._by_node(self._unary.copy())

    @property
    def pairwise(self) -> Blocks:
        """A copy of g, indexed `[edge][label, label]`."""
        return self.split(self.theta)[1]

    def split(self, vector: ArrayLike) -> tuple[Blocks, Blocks]:
        """Cut a vector laid out like θ, such as an LP's marginals, into nodes and edges.

        The parts are (n, K) and (E, K, K) arrays, or lists if label counts differ.
        """
        size = polytope.factor_start(self._graphs)[-1]
        return self._split(_as_vector(vector, size, "one entry for each label and each pair"))

    def _split(self, vector: Array) -> tuple[Blocks, Blocks]:
        graphs, counts = self._graphs, self.label_counts
        nodes, pairs = np.split(vector, [graphs.label_start[-1]])
        if counts.min() == counts.max():
            return self._by_node(nodes), pairs.reshape(-1, counts[0], counts[0])
        tables = np.split(pairs, graphs.pair_start[1:])[:-1]
        return self._by_node(nodes), list(map(np.reshape, tables, counts[graphs.edges]))

    def quality(self, labels: ArrayLike) -> float:
        """F(y). It is −∞ if the labeling uses a forbidden label or pair."""
        labeling = self._checked_labels(labels)
        return sizes.exact_sum(sizes.chosen_qualities(*self._stored, labeling))

    def height(self) -> float:
        """U = Σ_t max q_t + Σ_tt' max g_tt' [5], which no labeling's quality exceeds."""
        return sizes.exact_sum(sizes.factor_maxima(*self._stored))

    def transform(self, potentials: ArrayLike) -> "MaxSumProblem":
        """The equivalent problem [4], in which every labeling keeps its quality.

        q_t(y) − Σ_t' φ_tt'(y) replaces q, and g_tt'(y,y') + φ_tt'(y) + φ_t't(y') replaces g.
        `potentials` is φ, edge by edge: the first end's labels, then the second's.
        """
        graphs = self._graphs
        size = graphs.potential_start[-1]
        potentials = _as_vector(potentials, size, "one potential for each edge end and label")
        is_finite = np.isfinite(potentials)
        if not is_finite.all():
            index = is_finite.argmin()
            raise ValueError(f"potential {index} is {potentials[index]}; it must be finite")
        equivalent = self._from_flat(*polytope.transformed(*self._stored, potentials))
        equivalent._classes = self._classes
        return equivalent

    def is_supermodular(self) -> bool:
        """Whether g(y,y') + g(z,z') ≥ g(y,z') + g(z,y') for all y < z, y' < z' on each edge [7].

        The test allows for rounding: 1e-12 of a table's largest entry, counted up to 1e6.
        """
        graphs = self._graphs
        return bool(supermodular_tables(graphs, self._tables)[graphs.edge_table].all())

    def is_strictly_trivial(self) -> bool:
        """Whether each node has one maximal label, and every maximal pair joins two of those."""
        theta, start = self.theta, polytope.factor_start(self._graphs)
        maxima = segment_maxima(theta, start)
        maximal = theta == np.repeat(maxima, np.diff(start))
        if maxima.min() == -np.inf or segment_sums(maximal, start).max() > 1:
            return False
        labels = np.flatnonzero(maximal[: len(self._unary)]) - self._graphs.label_start[:-1]
        return bool(maximal[polytope.chosen_entries(self._graphs, labels)].all())

    def consistent_maxima(self, tolerance: float = 0.0) -> tuple[Blocks, Blocks]:
        """Local consistency: the maximal labels and pairs that support one another, as booleans.

        A maximal label with no maximal pair on some edge is struck out, and so is a pair with a
        struck end, until nothing changes. A labeling that attains the height uses only what is
        left, so if a node has nothing left, the problem is not trivial. Qualities within
        `tolerance` of a maximum count as maximal. The shapes are those of `split`.
        """
        graphs, theta = self._graphs.with_own_tables(), self.theta
        start, n_unary = polytope.factor_start(graphs), len(self._unary)
        floors = np.repeat(segment_maxima(theta, start) - tolerance, np.diff(start))
        kept = np.where((theta >= floors) & (theta > -np.inf), 0.0, -np.inf)
        kept[:n_unary] = strike_unsupported(graphs, kept[:n_unary], kept[n_unary:])
        for ends in polytope.pair_ends(graphs):
            kept[n_unary:] += kept[ends]
        return self._split(kept == 0)

    def __repr__(self) -> str:
        fewest, most = self.label_counts.min(), self.label_counts.max()
        labels = f"{most}" if fewest == most else f"{fewest} to {most}"
        edges = len(self._graphs.edges)
        return f"<MaxSumProblem: {self.n_nodes} nodes, {edges} edges, {labels} labels>"

    def _repr_html_(self) -> str:
        return problem_html(repr(self).strip("<>"), *self._stored)

    def _by_node(self, vector: FloatArray) -> Blocks:
        counts = self.label_counts
        if counts.min() == counts.max():
            return vector.reshape(self.n_nodes, -1)
        return np.split(vector, self._graphs.label_start[1:-1])

    def _own_labels(self, labels: IntArray) -> IntArray:
        """The labels that answers name. A subclass may have nodes that only serve the solver."""
        return labels

    def _start_labels(self, start: ArrayLike) -> IntArray:
        """The inverse of `_own_labels`, for a user's labeling."""
        try:
            return self._checked_labels(start)
        except (TypeError, ValueError) as error:
            raise ValueError(f"start must be a labeling: {error}") from None

    def _checked_labels(self, labels: ArrayLike) -> IntArray:
        values = _as_vector(labels, self.n_nodes, "one label for each node")
        counts = self.label_counts
        invalid = (values < 0) | (values >= counts) | (values != values.round())
        if invalid.any():
            node = invalid.argmax()
            raise ValueError(
                f"node {node} has label {values[node]:g}; its labels are 0 to {counts[node] - 1}"
            )
        return values.astype(np.int64)

    def _check_qualities(self) -> None:
        graphs = self._graphs

        def pair(table: int, entry: int) -> str:
            labels = divmod(entry, int(graphs.table_width[table]))
            shared = len(graphs.table_width) < len(graphs.edges)
            return f"labels {labels} in " + ("the shared table" if shared else f"edge {table}")

        _refuse_undefined(self._unary, graphs.label_start, "node {}, label {}".format)
        _refuse_undefined(self._tables, graphs.table_start, pair)


def _refuse_undefined(values: FloatArray, start: IntArray, place: Callable[..., str]) -> None:
    is_defined = values < np.inf
    if not is_defined.all():
        index = int(is_defined.argmin())
        value = "NaN" if np.isnan(values[index]) else "+inf"
        raise ValueError(
            f"the quality of {place(*owner_of(start, index))} is {value}; "
            "qualities must be finite, or -inf to forbid"
        )


def _as_vector(values: ArrayLike, size: int, content: str) -> FloatArray:
    vector = np.array(unmasked(values, "entry "), dtype=float).ravel()
    if len(vector) != size:
        raise ValueError(f"expected {content}, {size} in all, but got {len(vector)}")
    return vector


def _flatten(blocks: Any, ndim: int, name: str) -> tuple[FloatArray, IntArray]:
    """A stack or a list of vectors or tables, as their entries and their shapes."""
    if isinstance(blocks, list | tuple) or getattr(blocks, "dtype", None) == np.dtype(object):
        arrays = [
            np.asarray(unmasked(block, f"{name}[{index}]"), dtype=float)
            for index, block in enumerate(blocks)
        ]
        for index, array in enumerate(arrays):
            if array.ndim != ndim:
                kind = "a vector" if ndim == 1 else "a table"
                raise ValueError(f"{name}[{index}] must be {kind}, but has shape {array.shape}")
        shapes = np.array([array.shape for array in arrays], dtype=np.int64).reshape(-1, ndim)
        return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)]), shapes
    stack = np.array(unmasked(blocks, name), dtype=float, order="C")
    if stack.ndim != ndim + 1:
        expected = "(n, K)" if ndim == 1 else "(K, K) or (E, K, K)"
        raise ValueError(f"{name} must have shape {expected}, not {stack.shape}")
    return stack.ravel(), np.broadcast_to(stack.shape[1:], (len(stack), ndim))


def _read_tables(
    pairwise: Any, label_counts: IntArray, edges: IntArray
) -> tuple[FloatArray, IntArray, IntArray]:
    """Entries, shapes and each edge's table, checked against the shape each edge needs."""
    n_edges = len(edges)
    if not isinstance(pairwise, list | tuple):
        pairwise = unmasked([] if pairwise is None else pairwise, "pairwise")
        if pairwise.ndim == 0:
            raise ValueError("pairwise must be a table or a list of tables, not one number")
    shared = len(pairwise) > 0 and np.ndim(pairwise[0]) == 1
    if len(pairwise) == 0 or (shared and n_edges == 0):
        pairwise, shared = [], False
    tables, shapes = _flatten([pairwise] if shared else pairwise, 2, "pairwise")
    if not shared and len(shapes) != n_edges:
        raise ValueError(f"there are {n_edges} edges but {len(shapes)} pairwise tables")
    edge_table = np.zeros(n_edges, dtype=np.int64) if shared else np.arange(n_edges)
    if label_counts.min() == label_counts.max() and (shapes == label_counts[0]).all():
        return tables, shapes, edge_table
    needed = label_counts[edges]
    if (shapes[edge_table] != needed).any():
        edge = np.flatnonzero((shapes[edge_table] != needed).any(axis=1))[0]
        raise ValueError(
            f"edge {edge} needs a table of shape {tuple(needed[edge].tolist())}, "
            f"but its table has shape {tuple(shapes[edge_table[edge]].tolist())}"
        )
    return tables, shapes, edge_table
