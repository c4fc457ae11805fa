"""The best bounds of a run so far, its limits, and its rounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from qpmaxsum._arrays import FloatArray
from qpmaxsum._clock import now
from qpmaxsum._html import html_table
from qpmaxsum.constraints.working_set import WorkingSet

HISTORY = (
    "round",
    "lower_bound",
    "objective",
    "gap",
    "rows",
    "added",
    "master_seconds",
    "oracle_seconds",
    "seconds",
    "oracle_calls",
)


@dataclass(frozen=True, eq=False)
class Round:
    """The state of a fit after one round, with `lower_bound` ≤ the optimum ≤ `objective`.

    Attributes:
        number: The round's number, from 1.
        lower_bound: The highest dual objective so far.
        objective: The lowest primal objective so far.
        added: How many violated rows this round found for the next one.
        status: Why the fit ends here, or None if it goes on.
        working_set: The rows that this round's master solved, with its multipliers.
    """

    number: int
    lower_bound: float
    objective: float
    added: int
    status: str | None
    working_set: WorkingSet = field(repr=False)

    @property
    def gap(self) -> float:
        """The relative duality gap, which `tol` limits."""
        return relative_gap(self.lower_bound, self.objective)

    def _repr_html_(self) -> str:
        header = "lower bound", "objective", "gap", "rows", "added", "status"
        counts = len(self.working_set), self.added
        row = (
            self.lower_bound,
            self.objective,
            f"{self.gap:.2g}",
            *counts,
            self.status or "going on",
        )
        return html_table(f"Round {self.number}", [row], header)


def relative_gap(lower_bound: float, objective: float) -> float:
    return (objective - lower_bound) / objective if objective > 0 else 0.0


class Primal(NamedTuple):
    """Feasible weights, and an objective that they do not exceed."""

    weights: FloatArray
    objective: float


class Certificate:
    """What a learner has proved so far. It is valid at any moment, so a run may stop anywhere."""

    def __init__(
        self, start: Primal, working_set: WorkingSet, tol: float, max_iter: int, deadline: float
    ) -> None:
        self.best, self.working_set = start, working_set
        self.tol, self.max_iter, self.deadline = tol, max_iter, deadline
        self.history: list[tuple] = []
        self.status: str | None = None
        self.trouble, self.oracle_calls, self.latest_objective = "", 0, start.objective
        self._dual_objective = 0.0
        self._seconds = {"master": 0.0, "oracle": 0.0}
        self._started = now()

    @property
    def lower_bound(self) -> float:
        # At the optimum, rounding may put the dual objective a hair above the primal one.
        return min(self._dual_objective, self.best.objective)

    @property
    def gap(self) -> float:
        return self.best.objective - self.lower_bound

    @property
    def allowed_gap(self) -> float:
        """The paper's ε."""
        return self.tol * self.best.objective

    def offer_primal(self, weights: FloatArray, objective: float) -> None:
        self.latest_objective = objective
        if objective < self.best.objective:
            self.best = Primal(weights, objective)

    def offer_dual(self, working_set: WorkingSet) -> None:
        self.working_set = working_set
        self.offer_lower_bound(working_set.lower_bound)

    def offer_lower_bound(self, bound: float) -> None:
        self._dual_objective = max(self._dual_objective, float(bound))

    def obstacle_of(self, error: Exception) -> str:
        """The status that a round ends with if the clock or the solver cut it short."""
        self.trouble = str(error)
        return "time_limit" if isinstance(error, TimeoutError) else "solver_error"

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        """Time that an inner `timing` takes is its own."""
        started = now() - sum(self._seconds.values())
        try:
            yield
        finally:
            self._seconds[part] += now() - sum(self._seconds.values()) - started

    def close_round(self, added: int, obstacle: str | None = None) -> Round:
        """Record a round. `obstacle` is the status to end with if the gap is still open."""
        number, lower, upper = len(self.history) + 1, self.lower_bound, self.best.objective
        if self.gap <= self.allowed_gap:
            self.status = "optimal"
        elif now() > self.deadline:
            self.status = "time_limit"
        else:
            self.status = obstacle or ("max_iter" if number >= self.max_iter else None)
        counts = len(self.working_set), added
        times = *self._seconds.values(), now() - self._started, self.oracle_calls
        self.history.append((number, lower, upper, relative_gap(lower, upper), *counts, *times))
        self._seconds = dict.fromkeys(self._seconds, 0.0)
        return Round(number, lower, upper, added, self.status, self.working_set)
