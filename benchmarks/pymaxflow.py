"""A supermodular problem solved by PyMaxflow, with its graph built by NumPy."""

import maxflow
import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray


def best_labels(unary: FloatArray, parts: list[tuple[IntArray, FloatArray]]) -> IntArray:
    """`parts` lists edges with the table that they share. Vertex (t, k) says y_t > k.

    It is the network that our own cut starts from: each coupling is split so that agreeing
    neighbours cut no arc.
    """
    n_nodes, n_labels = unary.shape
    gains = np.diff(unary, axis=1)
    n_arcs = sum(len(edges) for edges, _ in parts) * (n_labels - 1) ** 2 + gains.size
    graph = maxflow.Graph[float](gains.size, n_arcs)
    vertex = graph.add_grid_nodes(gains.shape)
    lower, upper = vertex[:, :-1].ravel(), vertex[:, 1:].ravel()
    if n_labels > 2:
        graph.add_edges(upper, lower, np.full(len(lower), 1e30), np.zeros(len(lower)))
    shares = np.tri(n_labels - 1) - np.eye(n_labels - 1) / 2
    for edges, table in parts:
        couplings = np.diff(np.diff(table, axis=0), axis=1)
        couplings[couplings < 1e-12 * np.abs(table).max()] = 0
        forward, back = shares * couplings, (1 - shares) * couplings
        first, second = (np.bincount(ends, minlength=n_nodes) for ends in edges.T)
        gains += np.outer(first, np.diff(table[:, 0]) + forward.sum(axis=1))
        gains += np.outer(second, np.diff(table[0]) + back.sum(axis=0))
        rows, columns = np.nonzero(couplings)
        if len(rows):
            graph.add_edges(
                ((n_labels - 1) * edges[:, :1] + rows).ravel(),
                ((n_labels - 1) * edges[:, 1:] + columns).ravel(),
                np.tile(forward[rows, columns], len(edges)),
                np.tile(back[rows, columns], len(edges)),
            )
    graph.add_grid_tedges(vertex, np.maximum(gains, 0), np.maximum(-gains, 0))
    graph.maxflow()
    return (~graph.get_grid_segments(vertex)).sum(axis=1)
