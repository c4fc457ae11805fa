"""What a study asks of a formulation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.verification import Check


class Fit(NamedTuple):
    """A learning problem: an estimator and its training data."""

    estimator: Any
    X: Any
    y: Any

    def digest(self) -> str:
        """Of the data as the estimator reads them, before any kernel."""
        estimator = clone(self.estimator)
        if estimator.kernel is not None:
            estimator.kernel = None
        return estimator._read(self.X, self.y, None).digest()


class NotApplicableError(Exception):
    """The method does not take this problem, which is no fault of either."""


@dataclass(frozen=True)
class Outcome:
    """A solver's answer, not yet checked. A stage that a method does not have takes NaN seconds.

    `status` is "optimal" if the solver claims an optimum, and `method` says what ran. A learner's
    `trace` has a list for each of `tables.TRACE_COLUMNS`.
    """

    status: str
    answer: Any
    method: str
    solve_seconds: float
    build_seconds: float = np.nan
    compile_seconds: float = np.nan
    iterations: int | None = None
    reason: str = ""
    trace: dict[str, list[float]] | None = None

    @property
    def seconds(self) -> float:
        return float(np.nansum([self.build_seconds, self.compile_seconds, self.solve_seconds]))


class Trial(ABC):
    """One formulation. It keeps no state, and all but `suits` runs in a worker."""

    name: str
    meaning: str
    problem_types: ClassVar[tuple[type, ...]]
    runs_loops: ClassVar[bool] = True

    @abstractmethod
    def suits(self, solver: Solver, problem: Any) -> bool:
        """Whether to plan a run at all."""

    @abstractmethod
    def takes_tolerance(self, solver: Solver) -> bool: ...

    def prepare(self, problem: Any, time_limit: float, verify_tolerance: float) -> Any:
        """The data that all solvers' runs share. This is done once, and is not timed."""
        return problem

    @abstractmethod
    def solve(self, data: Any, solver: Solver, tolerance: Any, deadline: float) -> Outcome: ...

    @abstractmethod
    def check(self, data: Any, answer: Any) -> Check: ...
