"""L-BFGS with a diagonal preconditioner, and its orthant-wise form for the 1-norm.

The latter is OWL-QN (Andrew and Gao 2007). SciPy's L-BFGS has neither.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray

_MEMORY, _MOST_TRIALS, _SUFFICIENT = 10, 40, 1e-4
_ROUNDING = 1e-13


class Point(NamedTuple):
    """`value` has the 1-norm, and `gradient` is that of the smooth part alone."""

    weights: FloatArray
    value: float
    gradient: FloatArray


def steepest(point: Point, prices: FloatArray | None) -> FloatArray:
    """The shortest subgradient. It is zero only at a stationary point."""
    if prices is None:
        return point.gradient
    at_zero = np.clip(-point.gradient, -prices, prices)
    return point.gradient + np.where(point.weights, prices * np.sign(point.weights), at_zero)


def descend(
    evaluate: Callable[[FloatArray], Point],
    scale_at: Callable[[FloatArray], FloatArray],
    point: Point,
    prices: FloatArray | None,
) -> Iterator[Point]:
    """Each next point, until no step gains.

    `scale_at` gives about the inverse of the Hessian's diagonal, and is asked ever more seldom.
    """
    pairs: deque[tuple[FloatArray, FloatArray, float]] = deque(maxlen=_MEMORY)
    for number in count():
        if number == 0 or (number >= 4 and number.bit_count() == 1):
            scale = scale_at(point.weights)
        slope = steepest(point, prices)
        # The pairs may be stale, so the plain direction is tried before giving up.
        while (
            new := _search(evaluate, point, slope, _newton(slope, pairs, scale), prices)
        ) is None:
            if not pairs:
                return
            pairs.clear()
        step, change = new.weights - point.weights, new.gradient - point.gradient
        if prices is not None:
            # Weights that stay at zero are no variables of this orthant.
            change *= step != 0
        if (product := float(step @ change)) > 0:
            pairs.append((step, change, product))
        yield (point := new)


def _newton(
    slope: FloatArray, pairs: deque[tuple[FloatArray, FloatArray, float]], scale: FloatArray
) -> FloatArray:
    """The two-loop recursion: minus the slope, times the estimate of the inverse Hessian."""
    direction, shares = -slope, []
    for step, change, product in reversed(pairs):
        shares.append(step @ direction / product)
        direction -= shares[-1] * change
    direction *= scale
    if pairs:
        _, change, product = pairs[-1]
        direction *= product / (change @ (scale * change))
    for step, change, product in pairs:
        direction += (shares.pop() - change @ direction / product) * step
    return direction


def _search(
    evaluate: Callable[[FloatArray], Point],
    point: Point,
    slope: FloatArray,
    direction: FloatArray,
    prices: FloatArray | None,
) -> Point | None:
    """Backtrack along the direction. Under the 1-norm, a weight stops where it reaches zero."""
    orthant, length = np.sign(np.where(point.weights, point.weights, -slope)), 1.0
    for _ in range(_MOST_TRIALS):
        weights = point.weights + length * direction
        if prices is not None:
            weights[weights * orthant <= 0] = 0.0
        step = weights - point.weights
        if not (step.any() and np.isfinite(step).all()):
            return None
        promised = float(slope @ step)
        if promised >= 0:
            length /= 2
            continue
        new = evaluate(weights)
        rise = new.value - point.value
        # Near the optimum the values agree to rounding, and only the slopes tell a gain.
        is_flat = abs(rise) <= _ROUNDING * abs(point.value)
        if is_flat:
            rise = (promised + float(steepest(new, prices) @ step)) / 2
        if rise <= _SUFFICIENT * promised:
            return new
        length *= min(max(promised / (2 * (promised - rise)), 0.1), 0.5) if rise < np.inf else 0.1
    return None
