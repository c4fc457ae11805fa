"""Users' own convex constraints on the weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from qpmaxsum.model.parametrisation import Parametrisation


@dataclass(frozen=True)
class WeightVariables:
    """The weights as cvxpy expressions: `unary` (K, F), `intercept` (K,), `pairwise[f]` (K, K)."""

    unary: cp.Expression
    intercept: cp.Expression
    pairwise: tuple[cp.Expression, ...]


@dataclass(frozen=True)
class ExtraConstraints:
    """A user's function of `WeightVariables`, as a function of the vector w."""

    function: Callable[[WeightVariables], Any]
    model: Parametrisation
    has_intercept: bool

    def __call__(self, w: cp.Variable) -> dict[str, cp.Constraint]:
        given = self.function(self._variables(w))
        constraints = list(given) if hasattr(given, "__iter__") else [given]
        for index, constraint in enumerate(constraints):
            if not isinstance(constraint, cp.Constraint):
                raise ValueError(
                    f"extra_constraints must return cvxpy constraints, but item {index} "
                    f"is of type {type(constraint).__name__}"
                )
            if (
                not constraint.is_dcp()
                or cp.Problem(cp.Minimize(0), [constraint]).is_mixed_integer()
            ):
                raise ValueError(
                    f"extra constraint {index} is not convex by cvxpy's rules (DCP). "
                    "Write it as convex <= concave, or affine == affine, without integer variables"
                )
        return {f"extra_{index}": constraint for index, constraint in enumerate(constraints)}

    def _variables(self, w: cp.Variable) -> WeightVariables:
        model, size = self.model, self.model.n_labels
        unary, tables = model.untied(w)
        unary = cp.reshape(unary, (size, model.n_features), order="C")
        if model.n_pairwise == 0:
            tables = 0 * w[[0] * (model.n_edge_features * size**2)]
        return WeightVariables(
            unary=unary[:, :-1] if self.has_intercept else unary,
            intercept=unary[:, -1] if self.has_intercept else 0 * unary[:, 0],
            pairwise=tuple(
                cp.reshape(tables[first : first + size**2], (size, size), order="C")
                for first in range(0, tables.size, size**2)
            ),
        )
