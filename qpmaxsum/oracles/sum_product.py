"""Marginals under p(y) ∝ exp F(y): by message passing on forests, and by enumeration elsewhere."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from qpmaxsum._arrays import BoolArray, FloatArray, segment_sums
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.oracles import sum_product_kernels as kernels
from qpmaxsum.oracles.enumeration import MAX_LABELINGS, Labelings, are_small
from qpmaxsum.oracles.tree import Tree

# Probabilities are far quicker than their logarithms. They lose nothing to underflow as long as
# all of a node's edges together cannot favour a label by more than this.
_SAFE_LOG_RATIO = 600


class Marginals(NamedTuple):
    """`nodes` is laid out like `unary`. `tables` sums the pairs of the edges that share a table."""

    log_partitions: FloatArray
    nodes: FloatArray
    tables: FloatArray


def can_sum(graphs: Graphs) -> BoolArray:
    return Tree(graphs).is_forest | are_small(graphs)


class SumProduct:
    """For finite qualities, and the same number of labels at every node."""

    def __init__(self, graphs: Graphs, first_sample: int = 0) -> None:
        self.graphs, self._tree = graphs, Tree(graphs)
        self._loopy = np.flatnonzero(~self._tree.is_forest).tolist()
        for graph in np.flatnonzero(~self._tree.is_forest & ~are_small(graphs)):
            raise ValueError(
                f"sample {first_sample + graph} has a cycle and more than {MAX_LABELINGS:,} "
                "labelings, so its marginals are out of reach: use MaxSumSVM"
            )
        self._most_edges = np.diff(self._tree.incidence.start).max()
        in_forest = np.repeat(self._tree.is_forest, np.diff(graphs.node_start))
        order, self._parent_end = self._tree._rooted
        self._order = order[in_forest]

    def marginals(self, unary: FloatArray, tables: FloatArray) -> Marginals:
        graphs, size = self.graphs, self._tree.most_labels
        by_node, by_table = unary.reshape(-1, size), tables.reshape(-1, size, size)
        node_tops, table_tops = by_node.max(axis=1), by_table.max(axis=(1, 2))
        beliefs, shifted = by_node - node_tops[:, None], by_table - table_tops[:, None, None]
        messages, sums = np.empty_like(beliefs), np.zeros_like(shifted)
        forest = graphs.edges, graphs.edge_table, self._order, self._parent_end
        if -shifted.min(initial=0) * self._most_edges <= _SAFE_LOG_RATIO:
            beliefs, factors = np.exp(beliefs, out=beliefs), np.exp(shifted)
            both_ways = np.stack([factors, factors.swapaxes(1, 2)], axis=1)
            outer = np.zeros_like(both_ways)
            kernels.pass_probabilities(*forest, both_ways, beliefs, messages, outer, node_tops)
            sums = factors * (outer[:, 0] + outer[:, 1].swapaxes(1, 2))
        else:
            kernels.pass_logarithms(*forest, shifted, beliefs, messages, sums, node_tops)
            beliefs = np.exp(beliefs)
        log_partitions = segment_sums(node_tops, graphs.node_start)
        log_partitions += segment_sums(table_tops[graphs.edge_table], graphs.edge_start)
        found = Marginals(log_partitions, beliefs.ravel(), sums.ravel())
        for graph in self._loopy:
            self._enumerate(graph, unary, tables, found)
        return found

    def _enumerate(
        self, graph: int, unary: FloatArray, tables: FloatArray, found: Marginals
    ) -> None:
        own = slice(*self.graphs.label_start[self.graphs.node_start[graph : graph + 2]])
        every = Labelings(self.graphs.single(graph))
        qualities = every.qualities(unary[own], tables)
        found.log_partitions[graph] = logsumexp(qualities)
        chances = np.exp(qualities - found.log_partitions[graph])
        found.nodes[own] = np.bincount(every.nodes.ravel(), np.tile(chances, len(every.nodes)))
        np.add.at(found.tables, every.pairs.ravel(), np.tile(chances, len(every.pairs)))
