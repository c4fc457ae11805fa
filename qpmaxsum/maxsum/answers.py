"""What an oracle says about a batch of problems."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray
from qpmaxsum.maxsum import sizes
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.maxsum.polytope import factor_graphs, heights

# A gap counts as closed below this share of the qualities that the labeling adds up.
RELATIVE_GAP = 1e-9
MOST_GRAINS = 100


@dataclass
class Answers:
    """A label for each node, and for each graph its labeling's value and a true upper bound.

    `marginals` is laid out like θ. It is None, or NaN for a graph, where no LP was solved.

    The last two fields belong to the question. `has_start` says that `labels` came filled with a
    labeling to start from. An oracle may stop once a graph's gap is within `tolerance`.
    """

    labels: IntArray
    values: FloatArray
    upper_bounds: FloatArray
    marginals: FloatArray | None = None
    has_start: bool = False
    tolerance: float = 0.0

    @classmethod
    def blank(cls, graphs: Graphs) -> "Answers":
        """No labeling and no bound yet."""
        bounds = np.full(graphs.n_graphs, np.inf)
        return cls(np.zeros(graphs.n_nodes, dtype=np.int64), -bounds, bounds)

    def keep_better(
        self, graphs: Graphs, unary: FloatArray, tables: FloatArray, labels: IntArray
    ) -> None:
        """Take each graph's part of `labels` if it beats the labeling that is here."""
        own, other = (graphs.qualities(unary, tables, each) for each in (self.labels, labels))
        np.copyto(self.labels, labels, where=np.repeat(other > own, np.diff(graphs.node_start)))

    def settle(self, graphs: Graphs, unary: FloatArray, tables: FloatArray, source: str) -> None:
        """Compute the values, and hold the bounds to them. A bound of ∞ marks optimal labels.

        Raises:
            RuntimeError: If a bound lies further below its value than rounding can explain.
        """
        values = self.values = graphs.qualities(unary, tables, self.labels)
        bounds = self.upper_bounds
        self.upper_bounds = np.where(bounds == np.inf, values, np.maximum(bounds, values))
        if not (bounds < values).any():
            return
        crossed = bounds < values * (1 - RELATIVE_GAP / 1000 * np.sign(values))
        if not crossed.any():
            return
        largest = heights(graphs, magnitudes(unary), magnitudes(tables))
        if (false := bounds < values - RELATIVE_GAP * largest).any():
            raise RuntimeError(
                f"oracle {source} gave the upper bound {bounds[false][0]:.17g}, "
                f"but its own labeling has the value {values[false][0]:.17g}"
            )
        # Large qualities elsewhere can round a bound away. It then proves nothing.
        lost = bounds < values - gap_tolerances(graphs, unary, tables, self.labels, values)
        self.upper_bounds[lost] = np.maximum(heights(graphs, unary, tables), values)[lost]

    def are_optimal(self, graphs: Graphs, unary: FloatArray, tables: FloatArray) -> BoolArray:
        allowed = self.values > -np.inf
        half_gaps = self.upper_bounds / 2 - _finite(self.values) / 2
        least_tolerances = RELATIVE_GAP * np.minimum(np.abs(self.values), MOST_GRAINS)
        if (half_gaps <= least_tolerances / 2)[allowed].all():
            return allowed
        # The true tolerances take memory for each factor, and a wide gap does not need them.
        largest = max(sizes.largest_size(unary), sizes.largest_pair(graphs, tables))
        count = graphs.n_nodes + len(graphs.edges)
        if (half_gaps / count > 2 * (RELATIVE_GAP + count * sizes.EPSILON) * largest).all():
            return np.zeros_like(allowed)
        tolerances = gap_tolerances(graphs, unary, tables, self.labels, self.values)
        return allowed & (half_gaps <= tolerances / 2)


class Decoder(Protocol):
    """An oracle, as the constraint families see it. It is bound to one batch of graphs."""

    is_trusted: ClassVar[bool]

    def solve(
        self,
        unary: FloatArray,
        tables: FloatArray,
        deadline: float = ...,
        *,
        tolerance: float = ...,
    ) -> Answers: ...


def magnitudes(qualities: FloatArray) -> FloatArray:
    """Absolute values, with zero for what is forbidden."""
    return np.abs(qualities, where=qualities > -np.inf, out=np.zeros(len(qualities)))


def relative_tolerances(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, labels: IntArray
) -> FloatArray:
    """A share of each chosen quality and of its distance from its factor's maximum.

    A penalty or an offset counts only as much as a large ordinary quality.
    """
    chosen, graph = sizes.chosen_qualities(graphs, unary, tables, labels), factor_graphs(graphs)
    maxima = sizes.factor_maxima(graphs, unary, tables)
    # A quarter of each, so that their sum cannot overflow.
    terms = magnitudes(chosen) / 4 + np.abs(_finite(maxima) / 4 - _finite(chosen) / 4)
    if terms.max() > MOST_GRAINS / 4:
        grains = sizes.grains(graphs, unary, tables)[graph]
        terms = np.minimum(terms / MOST_GRAINS, grains / 4) * MOST_GRAINS
    return np.bincount(graph, 4 * RELATIVE_GAP * terms).astype(float)


def gap_tolerances(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, labels: IntArray, values: FloatArray
) -> FloatArray:
    """For each graph, the largest gap at which `labels` still count as optimal.

    Penalties that the labeling pays add the rounding of their sum, unless offsets cancel them.
    """
    chosen, graph = sizes.chosen_qualities(graphs, unary, tables, labels), factor_graphs(graphs)
    chosen = sizes.EPSILON * _finite(chosen)
    maxima = sizes.EPSILON * _finite(sizes.factor_maxima(graphs, unary, tables))
    paid = np.minimum(sizes.EPSILON * magnitudes(values), np.bincount(graph, maxima - chosen))
    return relative_tolerances(graphs, unary, tables, labels) + 4 * np.bincount(graph) * paid


def _finite(qualities: FloatArray) -> FloatArray:
    return np.where(qualities > -np.inf, qualities, 0)
