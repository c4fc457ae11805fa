"""What an oracle says about a batch of problems."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray, segment_maxima
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.maxsum.polytope import heights

# A gap counts as closed below this share of the qualities that the labeling adds up, plus
# rounding on the scale of the largest quality.
RELATIVE_GAP = 1e-9
ROUNDING = 1e-14


@dataclass
class Answers:
    """A label for each node, and for each graph its labeling's value and a true upper bound.

    `marginals` is laid out like θ. It is None, or NaN for a graph, where no LP was solved.
    """

    labels: IntArray
    values: FloatArray
    upper_bounds: FloatArray
    marginals: FloatArray | None = None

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
        lost = bounds < values - gap_tolerances(graphs, unary, tables, self.labels)
        self.upper_bounds[lost] = np.maximum(heights(graphs, unary, tables), values)[lost]

    def are_optimal(self, graphs: Graphs, unary: FloatArray, tables: FloatArray) -> BoolArray:
        allowed = self.values > -np.inf
        gaps = self.upper_bounds - np.where(allowed, self.values, 0)
        if (gaps[allowed] <= 0).all():
            return allowed
        return allowed & (gaps <= gap_tolerances(graphs, unary, tables, self.labels))


class Decoder(Protocol):
    """An oracle, as the constraint families see it. It is bound to one batch of graphs."""

    def solve(self, unary: FloatArray, tables: FloatArray, deadline: float = ...) -> Answers: ...


def magnitudes(qualities: FloatArray) -> FloatArray:
    """Absolute values, with zero for what is forbidden."""
    return np.abs(qualities, where=qualities > -np.inf, out=np.zeros(len(qualities)))


def gap_tolerances(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, labels: IntArray
) -> FloatArray:
    """For each graph, the largest gap at which `labels` still count as optimal."""
    sizes = []
    for qualities, start in (unary, graphs.label_start), (tables, graphs.table_start):
        size = magnitudes(qualities)
        largest = np.repeat(segment_maxima(size, start), np.diff(start))
        sizes.append(RELATIVE_GAP * size + ROUNDING * largest)
    return graphs.qualities(sizes[0], sizes[1], labels)
