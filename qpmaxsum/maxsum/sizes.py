"""The sizes of a problem's qualities, and sums in which large ones do not swallow small ones."""

from math import fsum

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, segment_maxima
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.maxsum.polytope import factor_graphs

EPSILON = float(np.finfo(float).eps)
# Sums of qualities up to this size keep nine decimals.
LARGEST_ORDINARY = 1e6
# Rounding is harmless while no number is more than this many times the size of the answer.
HARMLESS_RATIO = 1e4
# Divided by this, no sum of qualities overflows.
HEADROOM = 2.0**80


def largest_size(*arrays: FloatArray) -> float:
    """The largest absolute value of an allowed quality."""
    largest = 0.0
    for qualities in arrays:
        lowest = qualities.min(initial=0)
        if lowest == -np.inf:
            lowest = qualities.min(initial=0, where=qualities > -np.inf)
        largest = max(largest, -lowest, qualities.max(initial=0))
    return float(largest)


def largest_pair(graphs: Graphs, tables: FloatArray) -> float:
    """The largest absolute value of an allowed pair's quality."""
    return largest_size(tables) * (float(graphs.edge_weight.max()) if graphs.is_weighted else 1.0)


class SizeWatch:
    """Tells when work kept from much larger qualities would round the present ones away."""

    _largest = 0.0

    def has_collapsed(self, unary: FloatArray, tables: FloatArray) -> bool:
        largest = largest_size(unary, tables)
        collapsed = self._largest > HARMLESS_RATIO * largest
        self._largest = largest if collapsed else max(self._largest, largest)
        return collapsed


def finest_steps(qualities: FloatArray, start: IntArray) -> FloatArray:
    """For each factor, the least nonzero distance of a quality from zero or from the maximum."""
    with np.errstate(over="ignore"):
        steps = np.abs([qualities, centred(qualities, start)])
    steps[steps == 0] = np.inf
    return np.minimum.reduceat(steps.min(axis=0), start[:-1])


def grains(graphs: Graphs, unary: FloatArray, tables: FloatArray) -> FloatArray:
    """For each graph, the size that a penalty or an offset is large against.

    That is its finest step, but at least 1, since finer steps may be mere noise.
    """
    steps = np.full(graphs.n_graphs, np.inf)
    by_edge = graphs.weighted(finest_steps(tables, graphs.table_start)[graphs.edge_table])
    by_factor = np.append(finest_steps(unary, graphs.label_start), by_edge)
    np.minimum.at(steps, factor_graphs(graphs), by_factor)
    return np.where(steps < np.inf, np.maximum(steps, 1), 1)


def centred(qualities: FloatArray, start: IntArray) -> FloatArray:
    """Each quality less its factor's maximum. What is forbidden stays so."""
    maxima = segment_maxima(qualities, start)
    return qualities - np.repeat(np.where(maxima > -np.inf, maxima, 0), np.diff(start))


def factor_maxima(graphs: Graphs, unary: FloatArray, tables: FloatArray) -> FloatArray:
    """The terms of the height: one for each node, then one for each edge."""
    by_edge = graphs.weighted(segment_maxima(tables, graphs.table_start)[graphs.edge_table])
    return np.append(segment_maxima(unary, graphs.label_start), by_edge)


def chosen_qualities(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, labels: IntArray
) -> FloatArray:
    """The terms of a labeling's quality: one for each node, then one for each edge."""
    by_edge = graphs.weighted(tables[graphs.table_entries(labels)])
    return np.append(unary[graphs.label_start[:-1] + labels], by_edge)


def exact_sum(terms: FloatArray) -> float:
    """The sum, rounded once. It is infinite only if a term or the result is."""
    try:
        return fsum(terms.tolist())
    except OverflowError:
        return fsum((terms / HEADROOM).tolist()) * HEADROOM
