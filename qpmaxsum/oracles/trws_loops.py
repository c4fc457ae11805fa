"""Compiled loops of TRW-S."""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray
from qpmaxsum._clock import now
from qpmaxsum._compiled import compiled, view
from qpmaxsum._ragged import argmax
from qpmaxsum.maxsum.access import add_pencil, add_to, at_node, copy_to, max_product, neighbour
from qpmaxsum.maxsum.graphs import Graphs, Incidence

# Python hears Ctrl-C, and reads the clock, only between calls of a compiled loop.
_WORK_PER_CALL = 500_000_000


class Messages(NamedTuple):
    """What each edge tells the node at each of its ends. Laid out like potentials; finite."""

    start: IntArray
    values: FloatArray


class Progress(NamedTuple):
    """The best labels, values and bounds so far, and room to look for better ones."""

    labels: IntArray
    values: FloatArray
    bounds: FloatArray
    trial_labels: IntArray
    scratch: FloatArray


def sweep_graphs(
    graphs: Graphs,
    incidence: Incidence,
    unary: FloatArray,
    tables: FloatArray,
    running: BoolArray,
    messages: Messages,
    progress: Progress,
    deadline: float = np.inf,
) -> None:
    """Sweep each running graph forward and back, and label it on the way back.

    A sweep that the deadline cuts short gives no bound and no labeling.
    """
    problem = graphs, incidence, unary, tables, running, messages, progress
    place = _sweep_on(*problem, _WORK_PER_CALL, 0, 0, 0.0, 0.0)
    while place[0] < len(running) and now() <= deadline:
        place = _sweep_on(*problem, _WORK_PER_CALL, *place)


@compiled
def _sweep_on(
    graphs: Graphs,
    incidence: Incidence,
    unary: FloatArray,
    tables: FloatArray,
    running: BoolArray,
    messages: Messages,
    progress: Progress,
    work: int,
    first_graph: int,
    visited: int,
    value: float,
    bound: float,
) -> tuple[int, int, float, float]:
    """Go on for about `work` pairs of labels, and return the last four arguments for the next call.

    `visited` counts the graph's nodes forward and then back. `value` and `bound` are sums so far.
    """
    labels, scratch = progress.trial_labels, progress.scratch
    for graph in range(first_graph, len(running)):
        if not running[graph]:
            continue
        first, stop = graphs.node_start[graph], graphs.node_start[graph + 1]
        size = stop - first
        for step in range(visited, 2 * size):
            if work <= 0:
                return graph, step, value, bound
            direction = 1 if step < size else -1
            node = first + step if direction > 0 else first + 2 * size - 1 - step
            own = at_node(graphs, unary, node)
            ends = incidence.ends[incidence.start[node] : incidence.start[node + 1]]
            work -= (len(ends) + 1) * len(own) * (len(own) + 16)
            if direction < 0:
                value += _label(graphs, tables, messages, node, own, ends, scratch, labels)
            bound += _send(graphs, unary, tables, messages, node, ends, direction, scratch)
            if step == size - 1 or step == 2 * size - 1:
                progress.bounds[graph], bound = min(progress.bounds[graph], bound), 0.0
        if value >= progress.values[graph]:
            progress.values[graph] = value
            for node in range(first, stop):
                progress.labels[node] = labels[node]
        visited, value = 0, 0.0
    return len(running), 0, 0.0, 0.0


@view
def _into(messages: Messages, end: int) -> FloatArray:
    return messages.values[messages.start[end] : messages.start[end + 1]]


@compiled
def _send(
    graphs: Graphs,
    unary: FloatArray,
    tables: FloatArray,
    messages: Messages,
    node: int,
    ends: IntArray,
    direction: int,
    scratch: FloatArray,
) -> float:
    """Share a node's belief among its edges ahead, and return its part of the sweep's bound.

    Afterwards each such edge, with its share, adds at most its message's offset to any quality.
    What the node keeps adds at most its maximum. So these parts sum to a true bound.
    """
    own = at_node(graphs, unary, node)
    belief, outgoing = scratch[0, : len(own)], scratch[1, : len(own)]
    copy_to(belief, own)
    ahead = 0
    for end in ends:
        add_to(belief, _into(messages, end))
        ahead += (neighbour(graphs, end) - node) * direction > 0
    chains = max(ahead, len(ends) - ahead, 1)
    share = 1.0 / chains
    bound = (chains - ahead) * share * belief[argmax(belief)]
    for end in ends:
        other = neighbour(graphs, end)
        if (other - node) * direction < 0:
            continue
        incoming, message = _into(messages, end), _into(messages, end ^ 1)
        for label in range(len(own)):
            outgoing[label] = share * belief[label] - incoming[label]
        max_product(graphs, tables, end, outgoing, message)
        offset, allowed = message[argmax(message)], at_node(graphs, unary, other)
        for label in range(len(message)):
            message[label] = message[label] - offset if allowed[label] > -np.inf else 0.0
        bound += offset
    return bound


@compiled
def _label(
    graphs: Graphs,
    tables: FloatArray,
    messages: Messages,
    node: int,
    own: FloatArray,
    ends: IntArray,
    scratch: FloatArray,
    labels: IntArray,
) -> float:
    """Label a node given the later nodes' labels, and return the quality that this adds."""
    settled, score = scratch[0, : len(own)], scratch[1, : len(own)]
    for label in range(len(own)):
        settled[label], score[label] = own[label], 0.0
    for end in ends:
        other = neighbour(graphs, end)
        if other > node:
            add_pencil(graphs, tables, end ^ 1, labels[other], settled)
        else:
            add_to(score, _into(messages, end))
    add_to(score, settled)
    labels[node] = argmax(score)
    return settled[labels[node]]


@compiled
def attaining_potentials(
    graphs: Graphs,
    incidence: Incidence,
    unary: FloatArray,
    messages: Messages,
    belief: FloatArray,
    potentials: FloatArray,
) -> None:
    """Potentials whose height is the bound of the last backward sweep. Messages alone are not."""
    for node in range(len(incidence.start) - 1):
        own = at_node(graphs, unary, node)
        ends = incidence.ends[incidence.start[node] : incidence.start[node + 1]]
        copy_to(belief, own)
        ahead = 0
        for end in ends:
            add_to(belief[: len(own)], _into(messages, end))
            ahead += neighbour(graphs, end) < node
        for end in ends:
            for label in range(len(own)):
                potential = -messages.values[messages.start[end] + label]
                if neighbour(graphs, end) < node and own[label] > -np.inf:
                    potential += belief[label] / max(ahead, len(ends) - ahead)
                potentials[messages.start[end] + label] = potential
