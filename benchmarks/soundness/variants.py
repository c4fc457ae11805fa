"""Users' own parts of a fit, each in the package's terms and as plain arithmetic on w."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from qpmaxsum._arrays import Array


class Penalty(NamedTuple):
    """A convex function of the node weights and the tables, each as a flat cvxpy expression."""

    name: str
    of: Callable[[Any, Any], cp.Expression]

    def __call__(self, w: Any) -> cp.Expression:
        """As `regulariser=` takes it. The fits have no intercept."""
        return self.of(cp.vec(w.unary, "C"), cp.hstack([cp.vec(each, "C") for each in w.pairwise]))

    def __repr__(self) -> str:
        return self.name


PENALTIES = [
    Penalty("elastic net", lambda u, t: cp.norm1(u) + cp.norm1(t) + cp.sum_squares(u)),
    Penalty("group norms", lambda u, t: cp.norm2(u) + cp.norm2(t)),
    Penalty("largest weight", lambda u, t: cp.norm_inf(cp.hstack([u, t]))),
    Penalty("prior mean", lambda u, t: cp.sum_squares(u - 0.5) + cp.sum_squares(t + 1)),
    Penalty("free tables", lambda u, t: cp.sum_squares(u) / 2),
]


class Ceiling(NamedTuple):
    """An upper limit below zero on the first node weight, which excludes w = 0."""

    limit: float

    def __call__(self, w: Any) -> list[cp.Constraint]:
        return [w.unary[0, 0] <= self.limit]


def own_labels(problem: Any) -> Array:
    """An oracle that ignores the edges, and gives no bound."""
    return np.argmax(problem.unary, axis=1)
