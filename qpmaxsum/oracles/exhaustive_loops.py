"""Compiled loop of the exhaustive oracle."""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._compiled import compiled
from qpmaxsum.maxsum.access import add_to, at_node, pencil
from qpmaxsum.maxsum.graphs import Graphs


class Odometer(NamedTuple):
    """An enumeration that can pause.

    Each graph stands at `node`, or at −1 when it is done. Earlier nodes hold their `labels`, and
    later ones −1. `scores` is the quality of the nodes so far, for each label of the last one.
    """

    labels: IntArray
    scores: FloatArray
    node: IntArray
    best: FloatArray


@compiled
def turn(
    graphs: Graphs,
    backward_start: IntArray,
    backward_ends: IntArray,
    unary: FloatArray,
    tables: FloatArray,
    odometer: Odometer,
    steps: int,
    best_labels: IntArray,
) -> bool:
    """Advance by at most `steps`, depth first. Returns whether every graph is done."""
    labels = odometer.labels
    for graph in range(len(odometer.node)):
        first, last = graphs.node_start[graph], graphs.node_start[graph + 1] - 1
        node = odometer.node[graph]
        while node >= first and steps > 0:
            steps -= 1
            scores = at_node(graphs, odometer.scores, node)
            if labels[node] < 0:
                so_far = 0.0
                if node > first:
                    so_far = at_node(graphs, odometer.scores, node - 1)[labels[node - 1]]
                for label in range(len(scores)):
                    scores[label] = so_far + unary[graphs.label_start[node] + label]
                for end in backward_ends[backward_start[node] : backward_start[node + 1]]:
                    earlier = graphs.edges[end >> 1, end & 1]
                    add_to(scores, pencil(graphs, tables, end, labels[earlier]))
            labels[node] += 1
            if labels[node] == len(scores):
                labels[node] = -1
                node -= 1
            elif node < last and scores[labels[node]] > -np.inf:
                node += 1
            elif scores[labels[node]] > odometer.best[graph]:
                odometer.best[graph] = scores[labels[node]]
                for each in range(first, last + 1):
                    best_labels[each] = labels[each]
        odometer.node[graph] = node if node >= first else -1
    return steps > 0
