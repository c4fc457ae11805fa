"""Compiled loops that turn a supermodular problem into a flow network.

Node t gets a *column* of vertices u_k = [y_t > k], which are 1 on the source's side of the cut.
Infinite arcs keep each column in order. A table is a linear function of its two columns, plus
a *coupling* d·u_k·v_l for each second difference d ≥ 0. For any share s in [0, 1],

    d·u·v = s·d·u + (1 − s)·d·v − s·d·u(1 − v) − (1 − s)·d·v(1 − u),

which is two gains and two arcs. Pushing flow between u and v only changes the share.
"""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import Array, BoolArray, FloatArray, IntArray
from qpmaxsum._kernel import kernel, view
from qpmaxsum.maxsum.access import at_node
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.oracles.maxflow import Network

NO_SHARE = -1.0


class Flow(NamedTuple):
    """A flow in a form that suits other capacities too: shares, and flows down the columns."""

    coupling_start: IntArray
    shares: FloatArray
    along_columns: FloatArray


@kernel
def expand_tables(
    tables: FloatArray,
    start: IntArray,
    widths: IntArray,
    negligible: FloatArray,
    terms: FloatArray,
    neglected: FloatArray,
) -> None:
    """Difference each table along both axes: its first row and column become the linear terms."""
    for index in range(len(widths)):
        table, width = tables[start[index] : start[index + 1]], widths[index]
        out = terms[start[index] : start[index + 1]]
        out[0] = table[0]
        for column in range(1, width):
            out[column] = table[column] - table[column - 1]
        for row in range(width, len(table), width):
            out[row] = table[row] - table[row - width]
            for at in range(row + 1, row + width):
                coupling = table[at] - table[at - 1] - table[at - width] + table[at - width - 1]
                if coupling <= negligible[index]:
                    neglected[index] += abs(coupling)
                    coupling = 0.0
                out[at] = coupling


@view
def _edge_parts(
    graphs: Graphs, vertex_start: IntArray, terms: FloatArray, edge: int
) -> tuple[int, int, int, int, FloatArray]:
    """Both ends' first vertex and column length, and the edge's expanded table."""
    first, second = graphs.edges[edge, 0], graphs.edges[edge, 1]
    u, v = vertex_start[first], vertex_start[second]
    table = terms[graphs.table_start[graphs.edge_table[edge]] :]
    return u, vertex_start[first + 1] - u, v, vertex_start[second + 1] - v, table


@kernel
def count_arcs(
    graphs: Graphs, vertex_start: IntArray, nodes: BoolArray, terms: FloatArray, degree: Array
) -> None:
    for node in range(len(nodes)):
        if nodes[node]:
            for vertex in range(vertex_start[node] + 1, vertex_start[node + 1]):
                degree[vertex - 1] += 1
                degree[vertex] += 1
    for edge in range(len(graphs.edges)):
        if nodes[graphs.edges[edge, 0]]:
            u, rows, v, columns, table = _edge_parts(graphs, vertex_start, terms, edge)
            for row in range(rows):
                for column in range(columns):
                    if table[(row + 1) * (columns + 1) + column + 1] > 0:
                        degree[u + row] += 1
                        degree[v + column] += 1


@kernel
def _link(network: Network, cursor: Array, u: int, v: int, forward: float, back: float) -> None:
    arc, sister = cursor[u], cursor[v]
    cursor[u] += 1
    cursor[v] += 1
    network.head[arc], network.sister[arc], network.residual[arc] = v, sister, forward
    network.head[sister], network.sister[sister], network.residual[sister] = u, arc, back


@kernel
def _lay_column(
    network: Network, cursor: Array, first: int, qualities: FloatArray, flows: FloatArray
) -> None:
    """Add one node's gains and order. A forbidden label ties the two vertices around it."""
    gains = network.excess[first : first + len(qualities) - 1]
    below = 0.0 if qualities[0] == -np.inf else qualities[0]
    for k in range(len(gains)):
        if qualities[k + 1] > -np.inf:
            gains[k] += qualities[k + 1] - below
            below = qualities[k + 1]
        if k > 0 and qualities[k] == -np.inf:
            _link(network, cursor, first + k, first + k - 1, np.inf, np.inf)
        elif k > 0:
            flow = flows[first + k] if flows[first + k] < np.inf else 0.0
            _link(network, cursor, first + k, first + k - 1, np.inf, flow)
            gains[k] -= flow
            gains[k - 1] += flow
    if qualities[0] == -np.inf:
        gains[0] = np.inf
    if qualities[len(gains)] == -np.inf:
        gains[len(gains) - 1] = -np.inf


@kernel
def lay_arcs(
    graphs: Graphs,
    vertex_start: IntArray,
    nodes: BoolArray,
    terms: FloatArray,
    flow: Flow,
    network: Network,
    cursor: Array,
    unary: FloatArray,
) -> None:
    """Fill the network with what remains after `flow`.

    A coupling's first share is the one whose arcs are not cut when both ends agree. Smooth
    labelings then need little flow.
    """
    for node in range(len(nodes)):
        if nodes[node]:
            qualities = at_node(graphs, unary, node)
            _lay_column(network, cursor, vertex_start[node], qualities, flow.along_columns)
    gains = network.excess
    for edge in range(len(graphs.edges)):
        if not nodes[graphs.edges[edge, 0]]:
            continue
        u, rows, v, columns, table = _edge_parts(graphs, vertex_start, terms, edge)
        shares = flow.shares[flow.coupling_start[edge] :]
        for column in range(columns):
            gains[v + column] += table[column + 1]
        for row in range(rows):
            gains[u + row] += table[(row + 1) * (columns + 1)]
            for column in range(columns):
                coupling = table[(row + 1) * (columns + 1) + column + 1]
                if coupling > 0:
                    share = shares[row * columns + column]
                    if share == NO_SHARE:
                        share = 0.5 if row == column else 1.0 * (row > column)
                    forward, back = share * coupling, (1 - share) * coupling
                    _link(network, cursor, u + row, v + column, forward, back)
                    gains[u + row] += forward
                    gains[v + column] += back


@kernel
def keep_flow(
    graphs: Graphs,
    vertex_start: IntArray,
    nodes: BoolArray,
    terms: FloatArray,
    flow: Flow,
    network: Network,
    cursor: Array,
) -> None:
    """Read the flow back, meeting the arcs in the order in which `lay_arcs` made them."""
    for node in range(len(nodes)):
        if nodes[node]:
            for vertex in range(vertex_start[node] + 1, vertex_start[node + 1]):
                flow.along_columns[vertex] = network.residual[cursor[vertex - 1]]
                cursor[vertex - 1] += 1
                cursor[vertex] += 1
    for edge in range(len(graphs.edges)):
        if not nodes[graphs.edges[edge, 0]]:
            continue
        u, rows, v, columns, table = _edge_parts(graphs, vertex_start, terms, edge)
        shares = flow.shares[flow.coupling_start[edge] :]
        for row in range(rows):
            for column in range(columns):
                coupling = table[(row + 1) * (columns + 1) + column + 1]
                if coupling > 0:
                    forward = network.residual[cursor[u + row]]
                    shares[row * columns + column] = min(forward / coupling, 1.0)
                    cursor[u + row] += 1
                    cursor[v + column] += 1
