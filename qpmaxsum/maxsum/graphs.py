"""Graphs in flat arrays, one or many at a time."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import Array, FloatArray, IntArray, offsets, owner_of, unmasked
from qpmaxsum._compiled import tiered
from qpmaxsum.maxsum.mixture import Mixture, mixed_entry

MAX_WRITTEN_OUT = 500_000_000


class Graphs(NamedTuple):
    """A batch of graphs, and where their qualities lie in two flat vectors.

    Nodes and edges are numbered across the batch. `unary[label_start[t] + y]` is q_t(y).
    Edge e uses table `edge_table[e]`, stored row by row in `tables` from its `table_start`,
    so edges that share a table store it once. Unless `edge_weight` is empty, it holds a positive
    factor by which each edge multiplies its table.

    With a `mixture`, `tables` holds only the shared tables that the edges' own are mixed from.
    `table_start` then describes what `written_out` returns, which `unmixed` graphs read.
    """

    node_start: IntArray
    edge_start: IntArray
    edges: IntArray
    label_start: IntArray
    edge_table: IntArray
    table_start: IntArray
    table_width: IntArray
    mixture: Mixture | None = None
    edge_weight: FloatArray = np.empty(0)

    @property
    def is_weighted(self) -> bool:
        return len(self.edge_weight) > 0

    @property
    def unmixed(self) -> "Graphs":
        return self if self.mixture is None else self._replace(mixture=None)

    @property
    def n_graphs(self) -> int:
        return len(self.node_start) - 1

    @property
    def n_nodes(self) -> int:
        return len(self.label_start) - 1

    @property
    def label_counts(self) -> IntArray:
        return np.diff(self.label_start)

    @property
    def pair_start(self) -> IntArray:
        """Offsets of the edges' tables when each edge has a copy of its own."""
        return offsets(np.diff(self.table_start)[self.edge_table])

    @property
    def potential_start(self) -> IntArray:
        """Offsets of the potentials. End i of edge e is segment 2e + i."""
        return offsets(self.label_counts[self.edges.ravel()])

    def single(self, graph: int) -> "Graphs":
        """One graph of the batch. It reads the same `tables`, and its own slice of `unary`."""
        first, stop = self.node_start[graph : graph + 2]
        edges = slice(*self.edge_start[graph : graph + 2])
        return self._replace(
            node_start=np.array([0, stop - first]),
            edge_start=np.array([0, edges.stop - edges.start]),
            edges=self.edges[edges] - first,
            label_start=self.label_start[first : stop + 1] - self.label_start[first],
            edge_table=self.edge_table[edges],
            edge_weight=self.edge_weight[edges],
        )

    def weighted(self, by_edge: FloatArray) -> FloatArray:
        """A number from each edge's table, times the edge's weight."""
        return by_edge * self.edge_weight if self.is_weighted else by_edge

    def with_own_tables(self) -> "Graphs":
        """The graphs whose `tables` are the pairs' part of θ."""
        return self._replace(
            edge_table=np.arange(len(self.edges)),
            table_start=self.pair_start,
            table_width=self.table_width[self.edge_table],
            mixture=None,
            edge_weight=np.empty(0),
        )

    def unweighted(self, tables: FloatArray, needed_by: str) -> tuple["Graphs", FloatArray]:
        """The graphs and their tables, with any weights multiplied in."""
        if not self.is_weighted:
            return self, tables
        plain = self.with_own_tables()
        plain._check_size(needed_by, "use oracle='auto', 'trws' or 'expansion'")
        # Weighted edges share tables of one size.
        own = tables.reshape(len(self.table_width), -1)[self.edge_table]
        return plain, np.multiply(own, self.edge_weight[:, None], out=own).ravel()

    def written_out(self, tables: FloatArray, needed_by: str) -> FloatArray:
        """The `tables` of the `unmixed` graphs. An error names who they are `needed_by`."""
        if self.mixture is None:
            return tables
        self._check_size(
            needed_by,
            "use one-hot edge features, or smaller samples. To fit and predict on chains and "
            "forests, oracle='auto' needs no such tables",
        )
        return self.mixture.mixed(tables, np.arange(len(self.table_width)))

    def _check_size(self, needed_by: str, advice: str) -> None:
        if self.table_start[-1] > MAX_WRITTEN_OUT:
            raise ValueError(
                f"{needed_by} needs a table of its own for each of {len(self.edges):,} edges, "
                f"which is {self.table_start[-1]:,} entries, and the limit is "
                f"{MAX_WRITTEN_OUT:,}: {advice}"
            )

    def as_shared(self, coefficients: FloatArray) -> FloatArray:
        """The adjoint of `written_out`: coefficients of its result, as those of `tables`."""
        if self.mixture is None:
            return coefficients
        sums = np.zeros(self.mixture.n_shared * self.mixture.size)
        self.mixture.add_to_shared(coefficients, np.arange(len(self.table_width)), sums)
        return sums

    def table_entries(self, labels: IntArray) -> IntArray:
        """Where in the written-out `tables` each edge's pair of labels lies."""
        first, second = labels[self.edges[:, 0]], labels[self.edges[:, 1]]
        table = self.edge_table
        return self.table_start[table] + first * self.table_width[table] + second

    def qualities(self, unary: FloatArray, tables: FloatArray, labels: IntArray) -> FloatArray:
        """The quality of each graph's labeling."""
        qualities, labels = np.empty(self.n_graphs), np.ascontiguousarray(labels, np.int64)
        _sum_qualities(self.unmixed, self.mixture, unary, tables, labels, qualities)
        return qualities


@tiered
def weight_of(graphs: Graphs, edge: int) -> float:
    return graphs.edge_weight[np.uint64(edge)] if len(graphs.edge_weight) else 1.0


@tiered
def _sum_qualities(
    graphs: Graphs,
    mixture: Mixture | None,
    unary: FloatArray,
    tables: FloatArray,
    labels: IntArray,
    qualities: FloatArray,
) -> None:
    for graph in range(len(qualities)):
        total = 0.0
        for node in range(graphs.node_start[graph], graphs.node_start[graph + 1]):
            total += unary[graphs.label_start[node] + labels[node]]
        for edge in range(graphs.edge_start[graph], graphs.edge_start[graph + 1]):
            # Unsigned indices spare each access a test for wrapping around.
            table, ends = graphs.edge_table[np.uint64(edge)], graphs.edges[np.uint64(edge)]
            row = labels[np.uint64(ends[0])] * graphs.table_width[np.uint64(table)]
            place = row + labels[np.uint64(ends[1])]
            if mixture is None:
                entry = np.uint64(graphs.table_start[np.uint64(table)] + place)
                total += weight_of(graphs, edge) * tables[entry]
            else:
                total += mixed_entry(mixture, tables, table, place)
        qualities[graph] = total


class Incidence(NamedTuple):
    """The edge ends at each node: `ends[start[t]:start[t + 1]]`, where end i of edge e is 2e+i."""

    start: IntArray
    ends: IntArray

    @classmethod
    def of(cls, graphs: Graphs) -> "Incidence":
        nodes = graphs.edges.ravel()
        degrees = np.bincount(nodes, minlength=graphs.n_nodes)
        return cls(offsets(degrees), np.argsort(nodes, kind="stable"))


def as_edges(edges: ArrayLike | None) -> IntArray:
    """Edges as an (E, 2) array of integers."""
    array = unmasked([] if edges is None else edges, "edges")
    if array.size == 0:
        return np.empty((0, 2), dtype=np.int64)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"edges must have shape (E, 2), not {array.shape}")
    if array.dtype.kind not in "iuf":
        raise ValueError(f"edges must hold node numbers, not values of type {array.dtype}")
    if array.dtype.kind == "f":
        is_whole = (np.isfinite(array) & (array == np.round(array))).all(axis=1)
        if not is_whole.all():
            edge = is_whole.argmin()
            raise ValueError(f"edge {edge} is {array[edge].tolist()}: not whole node numbers")
    return np.ascontiguousarray(array, dtype=np.int64)


def find_bad_edge(edges: IntArray, edge_start: Array, sizes: Array) -> tuple[int, str] | None:
    """The first graph with a self-loop or an edge out of range, and a description of that edge.

    Here each graph numbers its own nodes from zero.
    """
    first, second = edges.T
    if len(edges) and edges.min() >= 0 and edges.max() < sizes.min() and (first != second).all():
        return None
    limit = np.repeat(sizes, np.diff(edge_start))
    outside = (np.minimum(first, second) < 0) | (np.maximum(first, second) >= limit)
    invalid = outside | (first == second)
    if invalid.any():
        bad = invalid.argmax()
        graph, edge = owner_of(edge_start, bad)
        cause = f"nodes run from 0 to {limit[bad] - 1}" if outside[bad] else "a self-loop"
        return graph, f"edge {edge} is {tuple(edges[bad].tolist())}: {cause}"
    return None


def chain_edges(n_nodes: int) -> IntArray:
    return np.arange(max(n_nodes - 1, 0))[:, None] + np.array([0, 1])


def complete_edges(n_nodes: int) -> IntArray:
    return np.column_stack(np.triu_indices(n_nodes, 1))


def lattice_edges(shape: tuple[int, ...]) -> list[IntArray]:
    """The edges of a row-major image or volume along each axis, from the last axis to the first."""
    node = np.arange(prod(shape)).reshape(shape)
    starts = [node[(slice(None),) * axis + (slice(-1),)].ravel() for axis in range(len(shape))]
    steps = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [np.column_stack([a, a + step]) for a, step in zip(starts, steps, strict=True)][::-1]


def grid_edges(height: int, width: int, neighbours: int = 4) -> list[IntArray]:
    """A row-major grid's edges by direction: right, down, then down-right and down-left."""
    if neighbours not in (4, 8):
        raise ValueError(f"a grid has 4 or 8 neighbours, not {neighbours!r}")
    node = np.arange(height * width).reshape(height, width)
    ends = [(node[:-1, :-1], node[1:, 1:]), (node[:-1, 1:], node[1:, :-1])] * (neighbours == 8)
    diagonals = [np.column_stack([a.ravel(), b.ravel()]) for a, b in ends]
    return lattice_edges((height, width)) + diagonals
