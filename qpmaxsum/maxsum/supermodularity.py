"""Supermodular tables [7, 8]: the test, and the repair of a table that narrowly fails it."""

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray
from qpmaxsum._kernel import kernel
from qpmaxsum.maxsum.graphs import Graphs

# Relative to a table's largest entry. Learned tables sit on the boundary, give or take rounding.
TOLERANCE = 1e-12


def second_differences(tables: FloatArray) -> FloatArray:
    """g(y,y') + g(y+1,y'+1) − g(y,y'+1) − g(y+1,y') over the last two axes: [8] wants them ≥ 0."""
    return np.diff(np.diff(tables, axis=-1), axis=-2)


def make_supermodular(tables: FloatArray) -> FloatArray:
    """Raise each negative second difference to zero, and leave the others as they are.

    The change is the smallest with that effect, and keeps symmetric tables symmetric.
    """
    # Aim just above zero, so that rounding cannot undo the repair.
    floor = TOLERANCE / 10 * np.abs(tables).max(axis=(-2, -1), keepdims=True)
    change = np.zeros_like(tables)
    change[..., 1:, 1:] = np.maximum(floor - second_differences(tables), 0).cumsum(-1).cumsum(-2)
    change -= change.mean(axis=-1, keepdims=True)
    change -= change.mean(axis=-2, keepdims=True)
    return tables + change


def supermodular_tables(graphs: Graphs, tables: FloatArray) -> BoolArray:
    """Whether each stored table is supermodular."""
    passed = np.empty(len(graphs.table_width), dtype=np.bool_)
    _test_tables(tables, graphs.table_start, graphs.table_width, passed)
    return passed


@kernel
def _test_tables(tables: FloatArray, start: IntArray, widths: IntArray, passed: BoolArray) -> None:
    for index in range(len(widths)):
        passed[index] = _is_supermodular(tables[start[index] : start[index + 1]], widths[index])


@kernel
def _is_supermodular(table: FloatArray, width: int) -> bool:
    """Adjacent rows and columns decide a finite table. One with −∞ needs every quadruple."""
    height = len(table) // width
    scale, reach = 0.0, 1
    for quality in table:
        if quality == -np.inf:
            reach = len(table)
        else:
            scale = max(scale, abs(quality))
    for top in range(height):
        for bottom in range(top + 1, min(top + 1 + reach, height)):
            for left in range(width):
                for right in range(left + 1, min(left + 1 + reach, width)):
                    ordered = table[top * width + left] + table[bottom * width + right]
                    crossed = table[top * width + right] + table[bottom * width + left]
                    if ordered + TOLERANCE * scale < crossed:
                        return False
    return True
