"""Residuals and the gap of an answer, from the problem's data alone. All are relative."""

from collections.abc import Mapping
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray, segment_maxima
from qpmaxsum.formulations.extremes import ordinary_scale
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.qp.optimality import optimality
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.working_set import WorkingSet
from qpmaxsum.solvers.model import Model
from qpmaxsum.solvers.residuals import gradients_of, kkt_residuals


class Check(NamedTuple):
    """What an answer is worth. Without one, all is NaN."""

    objective: float = np.nan
    dual_objective: float = np.nan
    primal_residual: float = np.nan
    dual_residual: float = np.nan
    gap: float = np.nan

    @property
    def error(self) -> float:
        """The largest of the residuals and the gap, which the study's tolerance limits."""
        largest = np.max([self.primal_residual, self.dual_residual, self.gap])
        return np.inf if np.isnan(largest) else float(largest)

    def as_dual(self) -> "Check":
        """The same, seen from the dual problem."""
        objective, dual_objective, primal_residual, dual_residual, gap = self
        return Check(dual_objective, objective, dual_residual, primal_residual, gap)


def check_relaxation(
    problem: MaxSumProblem, marginals: FloatArray, potentials: FloatArray, maxima: FloatArray
) -> Check:
    """β against the local polytope [3], and its quality against the height under φ [6]."""
    graphs, theta = problem._graphs, problem.theta
    allowed, R = theta > -np.inf, polytope.transformation_matrix(graphs)
    violation = _largest(
        polytope.factor_matrix(graphs)[: graphs.n_nodes] @ marginals - 1,
        R.T @ marginals,
        np.minimum(marginals, 0),
        marginals[~allowed],
    )
    true_maxima = segment_maxima(theta + R @ potentials, polytope.factor_start(graphs))
    quality, height = float(theta[allowed] @ marginals[allowed]), float(true_maxima.sum())
    scale = ordinary_scale(problem.theta)
    excess = _largest(np.maximum(true_maxima - maxima, 0)) / scale
    return Check(quality, height, violation, excess, _gap(quality, height, scale))


def check_labeling(problem: MaxSumProblem, labels: IntArray, upper_bound: float) -> Check:
    quality = problem.quality(labels)
    if quality == -np.inf:
        return Check(quality, upper_bound, 1.0, 0.0, np.inf)
    return Check(
        quality, upper_bound, 0.0, 0.0, _gap(quality, upper_bound, ordinary_scale(problem.theta))
    )


def check_svm(
    working_set: WorkingSet,
    weights: FloatArray,
    multipliers: FloatArray,
    problem: LearningProblem | None = None,
) -> Check:
    """The objective [26] at w with its least slacks, against the dual [27] at α made feasible.

    `problem` is needed where the QP has more rows than the working set.
    """
    found, hard = optimality(working_set, weights, multipliers, problem), working_set.hard_rows
    sizes = sparse.linalg.norm(hard.direct, 1, axis=1) * max(_largest(weights), 1.0) + abs(hard.b)
    shortfalls = np.maximum(found.excess[: len(hard)], 0) / np.where(sizes > 0, sizes, 1.0)
    dual_violation = _largest(np.minimum(multipliers, 0), found.overspent)
    at_zero = working_set.objective.slack_cost(working_set.slacks(np.zeros_like(weights)))
    return Check(
        objective=found.objective,
        dual_objective=found.lower_bound,
        primal_residual=_largest(shortfalls),
        dual_residual=dual_violation / (working_set.C.max() or 1.0),
        gap=_gap(found.objective, found.lower_bound, 1e-6 * at_zero or 1.0),
    )


def check_model(
    model: Model, primal: Mapping[str, FloatArray], dual: Mapping[str, FloatArray]
) -> Check:
    """The KKT conditions of any LP or QP, each over the size of its terms if that exceeds one."""
    problem = model.problem
    for name, variable in model.variables.items():
        variable.save_value(np.reshape(primal[name], variable.shape))
    for name, constraint in model.constraints.items():
        constraint.save_dual_value(np.reshape(dual[name], constraint.shape))
    residuals, objective = kkt_residuals(problem), float(problem.objective.value)
    sides = _largest(1.0, *(side.value for each in problem.constraints for side in each.args))
    slopes = _largest(1.0, *(abs(slope).max() for slope in _gradients(problem)))
    return Check(
        objective=objective,
        primal_residual=residuals["primal"] / sides,
        dual_residual=_largest(residuals["dual"], residuals["stationarity"]) / slopes,
        gap=_largest(residuals["gap"], residuals["complementarity"]) / max(abs(objective), 1.0),
    )


def _gradients(problem: cp.Problem) -> list[sparse.csr_array]:
    gradients = gradients_of(problem.objective.expr).values()
    return [sparse.csr_array(g if sparse.issparse(g) else np.atleast_2d(g)) for g in gradients]


def _gap(first: float, second: float, least_scale: float) -> float:
    return abs(first - second) / max(abs(first), abs(second), least_scale)


def _largest(*parts: FloatArray | float) -> float:
    """The largest magnitude, or NaN if there is one."""
    return float(np.max([np.max(np.abs(part), initial=0.0) for part in parts]))
