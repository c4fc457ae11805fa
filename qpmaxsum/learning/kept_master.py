"""The restricted QP in a solver that starts each round from the last one's solution."""

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.cvxpy_master import CvxpyMaster, _in_units_of_loss
from qpmaxsum.learning.kept import KEPT
from qpmaxsum.solvers.call import SOLVED, time_limit_options


class KeptMaster(CvxpyMaster):
    """A round that the kept model cannot solve well enough goes to the cvxpy model."""

    def __init__(self, solver: str) -> None:
        super().__init__(solver, {})
        self._kept = KEPT[solver]()

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        if not working_set._rows.b.any() or working_set._examples.extra:
            return super().solve(working_set, accuracy, deadline)
        scaled, units = _in_units_of_loss(working_set)
        while True:
            options = self._options_at(self._level) | time_limit_options(self.name, deadline)
            call, weights, multipliers = self._kept.solve(scaled, options)
            if not (np.isfinite(weights).all() and np.isfinite(multipliers).all()):
                break
            solved = working_set._with_multipliers(multipliers / units)
            if solved._objective(weights) - solved.lower_bound <= accuracy:
                return solved, weights
            if call.status not in SOLVED or not self._tighten():
                break
        return super().solve(working_set, accuracy, deadline)
