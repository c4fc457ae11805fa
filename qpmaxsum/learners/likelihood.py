"""Smooth losses of the distribution p(y | x) ∝ exp F(y), and their minimisation by L-BFGS."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from qpmaxsum._arrays import FloatArray
from qpmaxsum._clock import now
from qpmaxsum.families.graph_rows import GraphProblem
from qpmaxsum.families.margin import Margin
from qpmaxsum.model.parametrisation import Weights
from qpmaxsum.oracles.sum_product import SumProduct
from qpmaxsum.qp.certificate import Certificate
from qpmaxsum.qp.rounds import Round
from qpmaxsum.qp.start import cold_start
from qpmaxsum.solvers.threads import map_in_threads

LOSSES = ("log", "softmax_margin", "risk")
_NUDGE = 1e-5
_START_GAP = 1e-2


class SmoothObjective:
    """½‖w‖² + C Σ_j loss_j, with its gradient."""

    def __init__(self, problem: GraphProblem, loss: str) -> None:
        self.problem, self.loss, self.C = problem, loss, float(problem.objective.C[0])
        self._parts = [
            (m, SumProduct(m.batch.graphs, m.batch.samples.start)) for m in problem.margins
        ]

    def __call__(self, weights: FloatArray, deadline: float = np.inf) -> tuple[float, FloatArray]:
        """Raises TimeoutError at the deadline."""
        expanded, term = (
            self.problem.model.expand(weights),
            _risk if self.loss == "risk" else self._log,
        )
        terms = map_in_threads(
            lambda part: term(part[0], part[1], expanded, deadline),
            self._parts,
            self.problem.threads,
        )
        value, gradient = (self.C * sum(each) for each in zip(*terms, strict=True))
        return float(weights @ weights / 2 + value), weights + gradient

    def value(self, weights: FloatArray) -> float:
        """The objective alone. At w = 0 the nodes are independent, so no messages are passed."""
        if weights.any():
            return self(weights)[0]
        total, n_labels = 0.0, self.problem.model.n_labels
        for margin in self.problem.margins:
            if self.loss == "softmax_margin":
                total += logsumexp(margin.loss.reshape(-1, n_labels), axis=1).sum()
            elif self.loss == "risk":
                total += margin.loss.sum() / n_labels
            else:
                total += len(margin.truth) * np.log(n_labels)
        return float(self.C * total)

    def start_at(self, weights: FloatArray) -> Round:
        """Round 0 of a run from these weights."""
        return replace(cold_start(self.problem), weights=weights, objective=self.value(weights))

    def _log(
        self, margin: Margin, oracle: SumProduct, weights: Weights, deadline: float
    ) -> tuple[float, FloatArray]:
        """log Σ_y exp F(y) − F(y*), whose gradient is the expected Ψ less the true one."""
        unary, tables = margin.batch.qualities(weights)
        true_quality = margin.true_quality(unary, tables)
        if self.loss == "softmax_margin":
            unary += margin.loss
        log_partitions, nodes, pairs = oracle.marginals(unary, tables, deadline)
        margin.subtract_truth(nodes, pairs)
        return log_partitions.sum() - true_quality, margin.batch.adjoint(nodes, pairs)


def _risk(
    margin: Margin, oracle: SumProduct, weights: Weights, deadline: float
) -> tuple[float, FloatArray]:
    """The expected loss. Its gradient, the covariance of L and Ψ, is how the expected Ψ moves when
    L is added to the qualities. A central difference gives that to about ten digits."""
    unary, tables = margin.batch.qualities(weights)
    nudge = _NUDGE / (margin.loss.max() or 1.0)
    up, down = (
        oracle.marginals(unary + sign * nudge * margin.loss, tables, deadline) for sign in (1, -1)
    )
    covariance = margin.batch.adjoint(up.nodes - down.nodes, up.tables - down.tables) / (2 * nudge)
    return float(margin.loss @ (up.nodes + down.nodes)) / 2, covariance


def offer_log_optimum(risk: SmoothObjective, bounds: Certificate) -> None:
    """A start for the risk, which from zero settles where rare labels are never predicted."""
    log, zero = SmoothObjective(risk.problem, "log"), np.zeros(risk.problem.model.size)
    rough = Certificate(log.start_at(zero), _START_GAP, bounds.max_iter, bounds.deadline)
    minimise(log, rough, lambda _: None)
    bounds.oracle_calls += rough.oracle_calls
    # This one evaluation may pass the deadline, or all that was learned so far would be lost.
    bounds.offer_primal(rough.best.weights, risk.value(rough.best.weights))


def minimise(
    objective: SmoothObjective, bounds: Certificate, report: Callable[[Round], object]
) -> None:
    """Run from `bounds.best` until `bounds` has a status.

    A convex loss makes the objective 1-strongly convex. So the optimum is at least
    f(w) − ½‖∇f(w)‖² at any w, which is also the dual objective at w's marginals. Under the risk,
    the same number only says when w is stationary.
    """
    is_convex, is_stationary = objective.loss != "risk", False

    def evaluate(weights: FloatArray) -> tuple[float, FloatArray]:
        nonlocal is_stationary
        with bounds.timing("oracle"):
            value, gradient = objective(weights, bounds.deadline)
        bounds.oracle_calls += objective.problem.n_examples * (1 if is_convex else 2)
        bounds.offer_primal(weights.copy(), value)
        most_gain = float(gradient @ gradient) / 2
        if is_convex:
            bounds.offer_lower_bound(value - most_gain)
        is_stationary = most_gain <= bounds.tol * value
        return value, gradient

    def close_round(*_: object) -> None:
        report(bounds.close_round(0, "converged" if is_stationary and not is_convex else None, ""))
        if bounds.status is not None or now() > bounds.deadline:
            raise StopIteration

    unlimited = {"maxiter": 10**9, "maxfun": 10**9, "ftol": 0.0, "gtol": 0.0}
    with suppress(TimeoutError):
        minimize(
            evaluate,
            bounds.best.weights,
            jac=True,
            method="L-BFGS-B",
            callback=close_round,
            options=unlimited,
        )
    if bounds.status is None:
        report(
            bounds.close_round(0, "converged" if is_stationary and not is_convex else "stalled", "")
        )
