"""Compiled loops of the native master: coordinate ascent on the dual [27]."""

from typing import NamedTuple

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._compiled import compiled
from qpmaxsum._ragged import add_row, argmax, dot_row
from qpmaxsum.qp.row_loops import RowData, add_block, dot_block

HARD_ROWS = -1


class Blocks(NamedTuple):
    """Each example's rows, and the products ⟨z_i, z_k⟩ among them, row by row.

    A squared slack acts as one more weight, which only its example's rows have. So the example's
    `softness` is added to each product, except those with its zero row.
    """

    start: IntArray
    gram_start: IntArray
    gram: FloatArray
    softness: FloatArray


class Dual(NamedTuple):
    """A feasible α with `weights` = Σ α z, and each example's gap when it was last visited."""

    alpha: FloatArray
    weights: FloatArray
    gaps: FloatArray


@compiled
def fill_gram(
    rows: RowData,
    blocks: Blocks,
    old: Blocks,
    old_position: IntArray,
    examples: IntArray,
    blank: FloatArray,
    factor: FloatArray,
) -> None:
    """Copy the products between rows that `old` has, and compute those with the new rows.

    An example's new rows follow its old ones. `blank` is a zero vector as long as w.
    """
    for example in examples:
        first, size = blocks.start[example], blocks.start[example + 1] - blocks.start[example]
        gram = blocks.gram[blocks.gram_start[example] :]
        for i in range(size):
            if old_position[first + i] >= 0:
                old_first = old.start[example]
                old_size = old.start[example + 1] - old_first
                at = old.gram_start[example] + (old_position[first + i] - old_first) * old_size
                for k in range(i + 1):
                    gram[i * size + k] = old.gram[at + old_position[first + k] - old_first]
            else:
                factor[0] = 1.0
                add_block(rows, first + i, factor, blank)
                dot_block(rows, first, blank, gram[i * size : i * size + i + 1])
                factor[0] = -1.0
                add_block(rows, first + i, factor, blank)
                for k in range(1, i + 1):
                    gram[i * size + k] += blocks.softness[example]
            for k in range(i):
                gram[k * size + i] = gram[i * size + k]


@compiled
def sweep(
    rows: RowData,
    b: FloatArray,
    blocks: Blocks,
    hard_norms: FloatArray,
    order: IntArray,
    dual: Dual,
    scratch: FloatArray,
) -> None:
    """Improve the multipliers of the examples in `order`, one example at a time."""
    for example in order:
        if example == HARD_ROWS:
            _project(rows, b, hard_norms, dual)
            continue
        first, stop = blocks.start[example], blocks.start[example + 1]
        violations, change = scratch[0, : stop - first], scratch[1, : stop - first]
        dot_block(rows, first, dual.weights, violations)
        for index in range(stop - first):
            violations[index], change[index] = b[first + index] - violations[index], 0.0
        if blocks.softness[example] > 0:
            _soften(blocks.softness[example], violations, dual.alpha[first:stop])
        gram = blocks.gram[blocks.gram_start[example] :]
        dual.gaps[example] = _rebalance(gram, violations, dual.alpha[first:stop], change)
        if dual.gaps[example] > 0:
            add_block(rows, first, change, dual.weights)


@compiled
def _soften(softness: float, violations: FloatArray, alpha: FloatArray) -> None:
    """Take a squared slack off the violations. There is no budget, so the zero row is given as
    much mass as a step could take from it."""
    slack, highest = 0.0, 0.0
    for row in range(1, len(alpha)):
        slack += softness * alpha[row]
    for row in range(1, len(alpha)):
        violations[row] -= slack
        highest = max(highest, violations[row])
    alpha[0] = highest / softness


@compiled
def _rebalance(
    gram: FloatArray, violations: FloatArray, alpha: FloatArray, change: FloatArray
) -> float:
    """Move mass to the most violated row from the row that gains most by it, again and again.

    Returns the example's share of the duality gap before the moves.
    """
    size, first_gap = len(alpha), 0.0
    for step in range(2 * size):
        up = argmax(violations)
        gap, down, best_gain, amount = 0.0, -1, 0.0, 0.0
        for row in range(size):
            slope = violations[up] - violations[row]
            if alpha[row] * slope > 0:
                gap += alpha[row] * slope
                curvature = (
                    gram[up * size + up] + gram[row * size + row] - 2 * gram[up * size + row]
                )
                move = alpha[row] if curvature * alpha[row] <= slope else slope / curvature
                gain = move * (slope - move * curvature / 2)
                if gain > best_gain:
                    down, best_gain, amount = row, gain, move
        if step == 0:
            first_gap = gap
        if down < 0 or gap < first_gap / 5:
            break
        alpha[up] += amount
        alpha[down] -= amount
        change[up] += amount
        change[down] -= amount
        for row in range(size):
            violations[row] -= amount * (gram[up * size + row] - gram[down * size + row])
    return first_gap


@compiled
def _project(rows: RowData, b: FloatArray, norms: FloatArray, dual: Dual) -> None:
    """An exact step in each hard row's multiplier, whose only limit is α ≥ 0."""
    for row in range(len(norms)):
        violation = b[row] - dot_row(rows.direct, row, dual.weights)
        step = max(violation / norms[row], -dual.alpha[row])
        if step != 0:
            dual.alpha[row] += step
            add_row(rows.direct, row, step, dual.weights)
