"""What the driver asks of the solver of its restricted QP."""

from typing import Protocol

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.working_set import WorkingSet


class MasterError(Exception):
    """The solver gave nothing to go on with."""


class Master(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def patience(self) -> int:
        """For how many rounds an idle row is worth keeping."""

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        """The rows at new, feasible multipliers, and the weights.

        It aims at a duality gap of `accuracy`. Neither answer is trusted to be optimal.
        """
