"""Compiled products with rows that are stored in two parts."""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray
from qpmaxsum._compiled import tiered
from qpmaxsum._ragged import Ragged, add_row, dot_row


class RowData(NamedTuple):
    """`Rows`, and the features that their factored parts refer to.

    Column c of example j's factored part is the quality that row `feature_start[j] + c //
    outputs` of the features gives output `c % outputs`. `pending` and `is_pending` hold a value
    for some such columns while a loop runs, and are blank between loops.

    Adding a row adds `updates`, which are the features from row `first_update` on. Under a kernel
    on the features they are rows of its matrix, and the vector holds qualities instead of w.
    """

    example: IntArray
    direct: Ragged
    factored: Ragged
    features: Ragged
    updates: Ragged
    first_update: int
    feature_start: IntArray
    n_features: int
    outputs: int
    pending: FloatArray
    is_pending: BoolArray


@tiered
def dot_block(rows: RowData, first: int, weights: FloatArray, out: FloatArray) -> None:
    """out[i] = ⟨w, z⟩ for row first + i. The rows are one example's, so they share qualities."""
    factored = rows.factored
    for index in range(len(out)):
        row = first + index
        total = dot_row(rows.direct, row, weights)
        for at in range(factored.start[row], factored.start[row + 1]):
            column = factored.column[at]
            if not rows.is_pending[column]:
                source, output = divmod(column, np.uint32(rows.outputs))
                source += rows.feature_start[rows.example[row]]
                quality = dot_row(rows.features, source, weights[output * rows.n_features :])
                rows.pending[column], rows.is_pending[column] = quality, True
            total += factored.value[at] * rows.pending[column]
        out[index] = total
    for column in factored.column[factored.start[first] : factored.start[first + len(out)]]:
        rows.pending[column], rows.is_pending[column] = 0.0, False


@tiered
def add_block(
    rows: RowData, first: int, factors: FloatArray, weights: FloatArray, scale: FloatArray | None
) -> None:
    """w += scale · Σ_i factors[i] z for row first + i. The rows are one example's."""
    factored = rows.factored
    for index in range(len(factors)):
        if factors[index] != 0:
            add_row(rows.direct, first + index, factors[index], weights, scale)
            for at in range(factored.start[first + index], factored.start[first + index + 1]):
                rows.pending[factored.column[at]] += factors[index] * factored.value[at]
    for column in factored.column[factored.start[first] : factored.start[first + len(factors)]]:
        if rows.pending[column] != 0:
            source, output = divmod(column, np.uint32(rows.outputs))
            source += rows.feature_start[rows.example[first]] - rows.first_update
            at = output * rows.n_features
            own = None if scale is None else scale[at:]
            add_row(rows.updates, source, rows.pending[column], weights[at:], own)
            rows.pending[column] = 0.0


@tiered
def dot_blocks(rows: RowData, start: IntArray, weights: FloatArray, out: FloatArray) -> None:
    for block in range(len(start) - 1):
        dot_block(rows, start[block], weights, out[start[block] : start[block + 1]])


@tiered
def add_blocks(rows: RowData, start: IntArray, factors: FloatArray, weights: FloatArray) -> None:
    for block in range(len(start) - 1):
        add_block(rows, start[block], factors[start[block] : start[block + 1]], weights, None)
