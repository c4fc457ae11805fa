"""The KKT conditions of a solved cvxpy problem, recomputed from its data."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray

_ENTRYWISE = (cp.constraints.Inequality, cp.constraints.Equality)


def kkt_residuals(problem: cp.Problem) -> dict[str, float]:
    """The largest violation of each condition at the values that the problem now holds.

    An integer program has no multipliers, so all but its "primal" residual are NaN.
    """
    primal = max((_largest(part) for part in _violations(problem)), default=0.0)
    residuals = dict.fromkeys(["primal", "dual", "stationarity", "complementarity", "gap"], np.nan)
    if problem.is_mixed_integer():
        return {**residuals, "primal": primal}
    sense = 1 if isinstance(problem.objective, cp.Minimize) else -1
    lagrangian, dual, products = sense * problem.objective.expr, 0.0, []
    for constraint in problem.constraints:
        if constraint.size == 0:
            continue
        terms = list(_lagrangian_terms(constraint))
        lagrangian += sum(cp.sum(term) for term in terms)
        if isinstance(constraint, cp.constraints.Inequality):
            dual = max(dual, _largest(np.minimum(constraint.dual_value, 0)))
        values = np.concatenate([np.ravel(term.value) for term in terms])
        # A cone's slackness holds for the sum of its entries' products, not for each.
        products.append(values if isinstance(constraint, _ENTRYWISE) else [values.sum()])
    gradients = {variable: _dense(gradient) for variable, gradient in lagrangian.grad.items()}
    slope = sum(g @ np.ravel(variable.value, order="F") for variable, g in gradients.items())
    slackness = np.concatenate([[0.0], *products])
    return {
        "primal": primal,
        "dual": dual,
        "stationarity": max(map(_largest, gradients.values()), default=0.0),
        "complementarity": _largest(slackness),
        # For an LP or a QP, this is the primal objective minus the dual one.
        "gap": float(abs(slope - slackness.sum())),
    }


def _violations(problem: cp.Problem) -> Iterator[FloatArray]:
    for constraint in problem.constraints:
        if constraint.size:
            yield constraint.violation()
    for variable in problem.variables():
        if variable.size:
            yield variable.value - variable.project(variable.value)


def _lagrangian_terms(constraint: cp.Constraint) -> Iterator[cp.Expression]:
    """cvxpy's signs: + for `lhs <= rhs` and `lhs == rhs` on lhs − rhs, and − for a cone."""
    if isinstance(constraint, _ENTRYWISE):
        yield cp.multiply(np.reshape(constraint.dual_value, constraint.shape), constraint.expr)
    else:
        for multiplier, argument in zip(constraint.dual_variables, constraint.args, strict=False):
            yield -cp.multiply(np.reshape(multiplier.value, argument.shape), argument)


def _dense(gradient: Any) -> FloatArray:
    if gradient is None:
        return np.array([np.nan])
    return np.ravel(gradient.toarray() if sparse.issparse(gradient) else gradient)


def _largest(values: FloatArray) -> float:
    return float(np.abs(values).max(initial=0.0))
