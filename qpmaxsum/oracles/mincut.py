"""Supermodular problems, with any number of labels, by one minimum cut."""

from functools import cached_property

import numpy as np

from qpmaxsum._arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    owners,
    ranks,
    segment_maxima,
    segment_sums,
)
from qpmaxsum.maxsum.answers import Answers
from qpmaxsum.maxsum.supermodularity import TOLERANCE, supermodular_tables
from qpmaxsum.oracles import mincut_kernels as kernels
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.maxflow import Network, minimum_cut

MAX_ARCS = 200_000_000


class MinCut(Oracle):
    """Exact on supermodular tables without forbidden pairs.

    The flow of one call starts the next, since training asks about similar problems in turn.
    """

    name = "mincut"
    is_exact = True

    _wiring: kernels.Wiring | None = None

    @cached_property
    def _arc_counts(self) -> FloatArray:
        """At most. Where all graphs together stay below the limit, no more is computed."""
        graphs = self.graphs
        if 2 * (len(graphs.edges) + graphs.n_nodes) * self.most_labels**2 <= MAX_ARCS:
            return np.zeros(graphs.n_graphs)
        thresholds = graphs.label_counts - 1
        couplings = segment_sums(thresholds[graphs.edges].prod(axis=1), graphs.edge_start)
        return 2 * (couplings + segment_sums(thresholds, graphs.node_start))

    def _is_finite(self, tables: FloatArray) -> BoolArray:
        return segment_maxima(-tables, self.graphs.table_start) < np.inf

    def accepts(self, tables: FloatArray) -> BoolArray:
        graphs = self.graphs
        usable = self._is_finite(tables)
        if usable.any():
            usable &= supermodular_tables(graphs, np.where(tables > -np.inf, tables, 0.0))
        faults = 0 if usable.all() else segment_sums(~usable[graphs.edge_table], graphs.edge_start)
        return (faults == 0) & (self._arc_counts <= MAX_ARCS)

    def objection(self, graph: int, tables: FloatArray) -> str:
        edge_table = self.graphs.single(graph).edge_table
        for edge in np.flatnonzero(~self._is_finite(tables)[edge_table]):
            return f"edge {edge} has a forbidden pair"
        for edge in np.flatnonzero(~supermodular_tables(self.graphs, tables)[edge_table]):
            return f"the table of edge {edge} is not supermodular"
        return f"its network has {self._arc_counts[graph]:,.0f} arcs, and the limit is {MAX_ARCS:,}"

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        graphs = self.graphs
        terms, neglected = self._expand_tables(np.where(tables > -np.inf, tables, 0.0))
        wiring = self._wire(np.repeat(chosen, np.diff(graphs.node_start)), terms)
        kernels.charge(graphs, wiring, unary, terms, self._network)
        kernels.read_labels(wiring, minimum_cut(self._network), answers.labels)
        if neglected.any():
            allowance = segment_sums(neglected[graphs.edge_table], graphs.edge_start)
            bounds = graphs.qualities(unary, tables, answers.labels) + allowance
            answers.upper_bounds[chosen] = bounds[chosen]

    @cached_property
    def _places(self) -> IntArray:
        """Each table entry's row of `Wiring.couplings`. The linear terms have a place of −1."""
        start = self.graphs.table_start
        rows, columns = np.divmod(ranks(start), self.graphs.table_width[owners(start)])
        return np.column_stack([np.arange(start[-1]), rows - 1, columns - 1])

    def _wire(self, nodes: BoolArray, terms: FloatArray) -> kernels.Wiring:
        """The last call's network, with its flow, unless that lacks an arc."""
        graphs, old = self.graphs, self._wiring
        coupled = (terms > 0) & (self._places[:, 1] >= 0) & (self._places[:, 2] >= 0)
        if old is not None and np.array_equal(old.nodes, nodes):
            coupled[old.couplings[:, 0]] = True
            if np.count_nonzero(coupled) == len(old.couplings):
                return old
        entries, none = np.flatnonzero(coupled), np.empty(0, dtype=np.uint32)
        vertex_start = graphs.label_start - np.arange(len(graphs.label_start))
        coupling_start = np.searchsorted(entries, graphs.table_start)
        wiring = kernels.Wiring(vertex_start, nodes, coupling_start, self._places[entries], none)
        first_arc = np.zeros(vertex_start[-1] + 1, dtype=np.uint32)
        network = Network(first_arc, none, none, np.empty(0), np.zeros(vertex_start[-1]))
        kernels.link(graphs, wiring, network, first_arc[1:], True)
        n_arcs = int(np.cumsum(first_arc, out=first_arc)[-1])
        head, sister = np.empty((2, n_arcs), dtype=np.uint32)
        self._network = network._replace(head=head, sister=sister, residual=np.zeros(n_arcs))
        self._wiring = wiring._replace(arcs=np.empty(n_arcs // 2, dtype=np.uint32))
        kernels.link(graphs, self._wiring, self._network, first_arc.copy(), False)
        return self._wiring

    def _expand_tables(self, tables: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The tables in terms of the indicators, and per table the couplings left out, summed."""
        start = self.graphs.table_start
        negligible = TOLERANCE * segment_maxima(np.abs(tables), start)
        terms, neglected = np.empty_like(tables), np.zeros(len(negligible))
        kernels.expand_tables(tables, start, self.graphs.table_width, negligible, terms, neglected)
        return terms, neglected
