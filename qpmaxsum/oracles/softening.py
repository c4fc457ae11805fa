"""Softened penalties: a relaxation whose qualities stay within a given depth of their maxima."""

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._compiled import compiled
from qpmaxsum.maxsum.graphs import Graphs


def softened(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, depth: float
) -> tuple[FloatArray, FloatArray]:
    """Raise the qualities below −depth, to at most −depth. No quality may be positive.

    No labeling loses quality, so a bound on the result holds for the original. A table becomes

        g'(y, y') = max over z, z' of g(z, z') − depth · (|y − z| + |y' − z'|).

    That is a partial maximum of a supermodular function if g is one, and so supermodular too,
    which a table cut off at −depth need not be. What is forbidden stays so.
    """
    raised = tables.copy()
    _limit_slopes(raised, graphs.table_start, graphs.table_width, depth)
    raised[tables == -np.inf] = -np.inf
    return np.where(unary > -np.inf, np.maximum(unary, -depth), unary), raised


@compiled
def _limit_slopes(tables: FloatArray, start: IntArray, widths: IntArray, depth: float) -> None:
    for index in range(len(widths)):
        table, width = tables[start[index] : start[index + 1]], widths[index]
        for at in range(len(table)):
            if at % width:
                table[at] = max(table[at], table[at - 1] - depth)
            if at >= width:
                table[at] = max(table[at], table[at - width] - depth)
        for at in range(len(table) - 1, 0, -1):
            if at % width:
                table[at - 1] = max(table[at - 1], table[at] - depth)
            if at >= width:
                table[at - width] = max(table[at - width], table[at] - depth)
