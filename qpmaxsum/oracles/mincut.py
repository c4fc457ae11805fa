"""Supermodular problems, with any number of labels, by one minimum cut."""

from functools import cached_property

import numpy as np

from qpmaxsum._arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    offsets,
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

    @cached_property
    def _vertex_start(self) -> IntArray:
        return offsets(self.graphs.label_counts - 1)

    @cached_property
    def _coupling_start(self) -> IntArray:
        thresholds = np.diff(self._vertex_start)[self.graphs.edges]
        return offsets(thresholds[:, 0] * thresholds[:, 1])

    @cached_property
    def _arc_counts(self) -> IntArray:
        couplings = np.diff(self._coupling_start[self.graphs.edge_start])
        return 2 * (couplings + np.diff(self._vertex_start[self.graphs.node_start]))

    @cached_property
    def _flow(self) -> kernels.Flow:
        return kernels.Flow(
            coupling_start=self._coupling_start,
            shares=np.full(self._coupling_start[-1], kernels.NO_SHARE),
            along_columns=np.zeros(self._vertex_start[-1]),
        )

    def _is_finite(self, tables: FloatArray) -> BoolArray:
        return segment_maxima(-tables, self.graphs.table_start) < np.inf

    def accepts(self, tables: FloatArray) -> BoolArray:
        graphs = self.graphs
        usable = self._is_finite(tables)
        if usable.any():
            usable &= supermodular_tables(graphs, np.nan_to_num(tables, neginf=0.0))
        faults = segment_sums(~usable[graphs.edge_table], graphs.edge_start)
        return (faults == 0) & (self._arc_counts <= MAX_ARCS)

    def objection(self, graph: int, tables: FloatArray) -> str:
        edge_table = self.graphs.single(graph).edge_table
        for edge in np.flatnonzero(~self._is_finite(tables)[edge_table]):
            return f"edge {edge} has a forbidden pair"
        for edge in np.flatnonzero(~supermodular_tables(self.graphs, tables)[edge_table]):
            return f"the table of edge {edge} is not supermodular"
        return f"its network has {self._arc_counts[graph]:,} arcs, and the limit is {MAX_ARCS:,}"

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        graphs, vertex_start, flow = self.graphs, self._vertex_start, self._flow
        nodes = np.repeat(chosen, np.diff(graphs.node_start))
        terms, neglected = self._expand_tables(np.nan_to_num(tables, neginf=0.0))
        cursor = np.zeros(vertex_start[-1], dtype=np.uint32)
        kernels.count_arcs(graphs, vertex_start, nodes, terms, cursor)
        first_arc = offsets(cursor).astype(np.uint32)
        network = Network(
            first_arc=first_arc,
            head=np.empty(first_arc[-1], dtype=np.uint32),
            sister=np.empty(first_arc[-1], dtype=np.uint32),
            residual=np.empty(first_arc[-1]),
            excess=np.zeros(vertex_start[-1]),
        )
        layout = graphs, vertex_start, nodes, terms, flow, network
        kernels.lay_arcs(*layout, first_arc.copy(), unary)
        above = minimum_cut(network)
        kernels.keep_flow(*layout, first_arc.copy())
        answers.labels[nodes] = segment_sums(above, vertex_start)[nodes]
        if neglected.any():
            allowance = segment_sums(neglected[graphs.edge_table], graphs.edge_start)
            bounds = graphs.qualities(unary, tables, answers.labels) + allowance
            answers.upper_bounds[chosen] = bounds[chosen]

    def _expand_tables(self, tables: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The tables in terms of the indicators, and per table the couplings left out, summed."""
        start = self.graphs.table_start
        negligible = TOLERANCE * segment_maxima(np.abs(tables), start)
        terms, neglected = np.empty_like(tables), np.zeros(len(negligible))
        kernels.expand_tables(tables, start, self.graphs.table_width, negligible, terms, neglected)
        return terms, neglected
