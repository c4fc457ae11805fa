"""Learning with w confined to a convex set S that the user describes."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from qpmaxsum._arrays import FloatArray, frozen
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.cvxpy_master import CvxpyMaster
from qpmaxsum.learning.master import MasterError
from qpmaxsum.solvers.call import call_solver

_TOLERANCE = 1e-9
_GAPS = 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5


class Confinement:
    """S, as a hard family without rows. Its repair keeps the other hard rows too."""

    def __init__(self, start: WorkingSet) -> None:
        assert start._examples.extra is not None
        self._hard = start._hard_rows
        self._w = cp.Variable(start._n_weights)
        self._constraints = list(start._examples.extra(self._w).values())
        self._in_norm = start._n_weights - start._examples.n_unregularised

    def initial(self) -> Rows:
        return self._hard[np.arange(0)]

    def repair(self, weights: FloatArray) -> FloatArray:
        w, constraints = self._w, self._constraints
        if len(self._hard):
            constraints = [*constraints, self._hard.direct @ w >= self._hard.b]
        problem = cp.Problem(cp.Minimize(cp.sum_squares(w - weights) / 2), constraints)
        w.value = weights
        if len(problem.variables()) == 1:
            with np.errstate(all="ignore"):
                if all(np.max(each.violation()) <= _TOLERANCE for each in constraints):
                    return weights
        solve_projection(problem)
        return w.value

    def least_penalty(self, v: FloatArray) -> float:
        """min over S of ½‖w‖² − ⟨v, w⟩, less the solver's tolerance. The minimiser projects v."""
        counted, v = self._w[: self._in_norm], v[: self._in_norm]
        problem = cp.Problem(
            cp.Minimize(cp.sum_squares(counted) / 2 - v @ counted), self._constraints
        )
        try:
            gap = solve_projection(problem)
        except (MasterError, ValueError):
            return -float(v @ v) / 2
        return problem.value - 10 * max(gap, _TOLERANCE) * (1 + abs(problem.value))


def solve_projection(problem: cp.Problem) -> float:
    """Find a point that is feasible to `_TOLERANCE`, and return the gap that it was solved to.

    On a cone, Clarabel can lose feasibility while it closes the last of its gap.
    """
    for gap in _GAPS:
        options = {"tol_feas": _TOLERANCE, "tol_gap_abs": gap, "tol_gap_rel": gap}
        status = call_solver(problem, "CLARABEL", options).status
        if status == cp.OPTIMAL:
            return gap
        if status.startswith("infeasible"):
            raise ValueError(
                "extra_constraints are infeasible: no weights satisfy them all, "
                "together with the model's tying and constraint"
            )
    raise MasterError(f"projecting on extra_constraints ended with status {status!r}")


class ConfinedMaster(CvxpyMaster):
    """Its lower bound is ⟨b, α⟩ + min over S of (½‖w‖² − ⟨Σ α z, w⟩)."""

    def __init__(self, solver: str, options: Mapping[str, Any], start: WorkingSet) -> None:
        super().__init__(solver, options)
        self._confinement = Confinement(start)

    def _certify(self, solved: WorkingSet, constraints: Mapping[str, cp.Constraint]) -> None:
        v = solved._combination
        solved._extra_duals = tuple(
            list(map(frozen, dual)) if isinstance(dual := each.dual_value, list) else frozen(dual)
            for name, each in constraints.items()
            if name.startswith("extra_")
        )
        gain = self._confinement.least_penalty(v) + solved._examples.penalty(v)
        solved._extra_gain = max(float(gain), 0.0)
