"""What the driver asks of the solver of its restricted QP."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from qpmaxsum._arrays import FloatArray
from qpmaxsum.qp.objective import Objective
from qpmaxsum.qp.working_set import WorkingSet


class Solved(NamedTuple):
    """The rows at new, feasible multipliers; the weights; and any cvxpy model solved."""

    working_set: WorkingSet
    weights: FloatArray
    model: Any = None


class Master(ABC):
    """A solver of one run's working sets, which may keep its work from one to the next.

    Attributes:
        name: What `solver_` reports.
        patience: For how many rounds an idle row is worth keeping.
        modelling_seconds: Its time so far outside the solver itself, as in compiling models.
    """

    name: str
    patience: float
    modelling_seconds = 0.0

    @abstractmethod
    def objection(self, objective: Objective) -> str | None:
        """Why it cannot minimise this objective, and what to use instead. None if it can."""

    def start_from(self, weights: FloatArray) -> None:  # noqa: B027
        """Take note of the run's first weights, if they are of use."""

    @abstractmethod
    def solve(self, working_set: WorkingSet, accuracy: float, deadline: float) -> Solved:
        """Aim at a duality gap of `accuracy`. The driver trusts neither part of the answer."""
