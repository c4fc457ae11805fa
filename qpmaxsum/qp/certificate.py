"""The best bounds of a run so far, and its limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum._checks import check_count, check_positive
from qpmaxsum._clock import now
from qpmaxsum.qp.rounds import Round, gap_scale, relative_gap
from qpmaxsum.qp.working_set import WorkingSet

# The share of the objective by which a solver's tolerance may put the lower bound above it.
_CROSSING = 1e-6
# The share of the whole objective, with its floor, that a solver can resolve.
_RESOLUTION = 1e-8


class Primal(NamedTuple):
    """Allowed weights, and an objective that they do not exceed."""

    weights: FloatArray
    objective: float


class Certificate:
    """What a learner has proved so far. It is valid at any moment, so a run may stop anywhere.

    Attributes:
        estimate: What stands in for the objective while no oracle has given a bound.
    """

    def __init__(self, start: Round, tol: float, max_iter: int, deadline: float) -> None:
        check_positive("tol", tol)
        check_count("max_iter", max_iter)
        self.best = Primal(np.array(start.weights), start.objective)
        self.working_set, self.tol, self.max_iter = start.working_set, tol, max_iter
        self.deadline = deadline
        self.status: str | None = None
        self.oracle_calls, self.latest_objective, self.estimate = 0, start.objective, np.inf
        self._start, self._dual_objective, self._message = start, start.lower_bound, ""
        self._proof = start.proof or start.working_set
        self._log: list[tuple] = []
        self._seconds = {"master": 0.0, "oracle": 0.0}
        self._started = now()

    @property
    def lower_bound(self) -> float:
        # At the optimum, rounding may put the dual objective a hair above the primal one.
        return min(self._dual_objective, self.best.objective)

    @property
    def has_upper_bound(self) -> bool:
        return self.best.objective < np.inf

    @property
    def gap(self) -> float:
        """The absolute duality gap, or its estimate while there is no upper bound."""
        return max(self._upper - self.lower_bound, 0.0)

    @property
    def allowed_gap(self) -> float:
        """The paper's ε."""
        return self.tol * gap_scale(self.lower_bound, self._upper, self._start.floor)

    @property
    def _upper(self) -> float:
        return self.best.objective if self.has_upper_bound else self.estimate

    def offer_primal(self, weights: FloatArray, objective: float) -> None:
        """Without any upper bound, the latest weights count as the best."""
        self.latest_objective = objective = objective if objective < np.inf else np.inf
        if objective < self.best.objective or not self.has_upper_bound:
            self.best = Primal(weights, objective)

    def offer_dual(self, working_set: WorkingSet) -> None:
        bound = working_set.lower_bound_by(self.deadline)
        self.offer_lower_bound(bound)
        self.working_set = working_set
        if bound == self._dual_objective:
            self._proof = working_set

    def offer_lower_bound(self, bound: float) -> None:
        if self._dual_objective < bound < np.inf:
            self._dual_objective = float(bound)

    def stop_reason_of(self, error: Exception) -> str:
        """The status that a round ends with if the clock or the solver cut it short."""
        self._message = str(error)
        return "time_limit" if isinstance(error, TimeoutError) else "solver_error"

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        """Time that an inner `timing` takes is its own."""
        started = now() - sum(self._seconds.values())
        try:
            yield
        finally:
            self._seconds[part] += now() - sum(self._seconds.values()) - started

    def close_round(
        self, added: int, stop_reason: str | None, solver: str, model: Any = None
    ) -> Round:
        """Record a round. `stop_reason` is the status to end with if the gap is still open.

        Raises:
            ValueError: If the bounds cross, which only a false claim of an oracle can cause.
        """
        number, lower, upper = len(self._log) + 1, self.lower_bound, self.best.objective
        if self._dual_objective - upper > _CROSSING * max(abs(upper), abs(self._dual_objective)):
            raise ValueError(
                f"the lower bound {self._dual_objective:.10g} exceeds the upper bound "
                f"{upper:.10g}: an oracle is not exact as it claims, or a row is not valid"
            )
        if self._is_closed(stop_reason):
            self.status = "optimal"
        elif now() > self.deadline:
            self.status = "time_limit"
        else:
            self.status = stop_reason or ("max_iter" if number >= self.max_iter else None)
        floor, counts = self._start.floor, (len(self.working_set), added)
        times = *self._seconds.values(), now() - self._started, self.oracle_calls
        self._log.append((number, lower, upper, relative_gap(lower, upper, floor), *counts, *times))
        self._seconds = dict.fromkeys(self._seconds, 0.0)
        return self.so_far(added, solver, model)

    def so_far(self, added: int = 0, solver: str = "", model: Any = None) -> Round:
        """The last closed round, with any better bounds that were found since."""
        weights = self.best.weights.view()
        weights.flags.writeable = False
        return replace(
            self._start,
            number=len(self._log),
            lower_bound=self.lower_bound,
            objective=self.best.objective,
            added=added,
            status=self.status,
            working_set=self.working_set,
            weights=weights,
            solver=solver,
            message=self._message,
            _log=self._log,
            _solved=model,
            proof=self._proof,
        )

    def _is_closed(self, stop_reason: str | None) -> bool:
        """Above a large floor, a run that can gain no more is held to the solver's tolerance."""
        if not self.has_upper_bound or self.lower_bound == -np.inf:
            return False
        resolvable = min(self.tol, _RESOLUTION) * max(self._start.floor, 0.0)
        return self.gap <= max(self.allowed_gap, resolvable * (stop_reason == "stalled"))
