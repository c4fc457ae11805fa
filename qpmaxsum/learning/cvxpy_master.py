"""The restricted QP as the explicit cvxpy model, for any solver."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, segment_maxima
from qpmaxsum._clock import now
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.formulations.svm import svm_primal
from qpmaxsum.learning.master import MasterError
from qpmaxsum.solvers.call import accuracy_options, call_solver, time_limit_options
from qpmaxsum.solvers.model import Model

_TOLERANCES = (1e-5, 1e-7, 1e-9, 1e-11)


class CvxpyMaster:
    """Solves `svm_primal`, and tightens the solver's tolerance when its answer falls short."""

    patience = 10

    def __init__(self, solver: str, options: Mapping[str, Any]) -> None:
        self.name, self._options = solver, options
        self._level = 0

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        if not working_set._rows.b.any() and not working_set._examples.extra:
            return working_set, np.zeros(working_set._n_weights)
        scaled, units = _in_units_of_loss(working_set)
        while True:
            model = svm_primal(scaled)
            multipliers, weights = self._solve(model, deadline)
            solved = working_set._with_multipliers(multipliers / units)
            self._certify(solved, model.constraints)
            if solved._objective(weights) - solved.lower_bound <= accuracy or not self._tighten():
                return solved, weights

    def _certify(self, solved: WorkingSet, constraints: Mapping[str, Any]) -> None:
        """Add to `solved` what the model's other constraints prove."""

    def _solve(self, model: Model, deadline: float) -> tuple[FloatArray, FloatArray]:
        options = self._options_at(self._level) | time_limit_options(self.name, deadline)
        call = call_solver(model.problem, self.name, options)
        weights = model.variables["weights"].value
        rows = model.constraints["hard"], model.constraints["margin"]
        duals = [each.dual_value for each in rows if each.size]
        # Even a solver that hit its own limit may have left a point worth checking.
        if any(part is None or not np.isfinite(part).all() for part in (weights, *duals)):
            if now() > deadline:
                raise TimeoutError
            raise MasterError(f"{self.name} ended with status {call.status!r}")
        return np.hstack(duals), weights

    def _options_at(self, level: int) -> dict[str, Any]:
        return {**accuracy_options(self.name, _TOLERANCES[level]), **self._options}

    def _tighten(self) -> bool:
        """Move to the next tolerance that changes the options, if there is one."""
        for level in range(self._level + 1, len(_TOLERANCES)):
            if self._options_at(level) != self._options_at(self._level):
                self._level = level
                return True
        return False


def _in_units_of_loss(working_set: WorkingSet) -> tuple[WorkingSet, FloatArray]:
    """The same QP with each example's rows divided by its largest loss, and each row's divisor.

    An image's rows are sums over its pixels, and solvers lose accuracy on numbers so large.
    """
    rows, start = working_set._rows, working_set._row_start
    losses = segment_maxima(np.abs(rows.b), start)
    per_example = np.where(losses > 0, losses, 1.0)
    units = np.append(per_example, 1.0)[rows.example]
    z = sparse.diags_array(1 / units) @ working_set._examples.written_out(rows)
    scaled = replace(Rows.of(0, z, rows.b / units, rows.example), family=rows.family)
    examples = replace(working_set._examples, C=working_set._examples.C * per_example)
    return WorkingSet._of(examples, scaled, working_set._alpha * units, working_set._serial), units
