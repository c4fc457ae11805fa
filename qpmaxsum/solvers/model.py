"""A cvxpy problem with named parts, and the frozen result of solving it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn, ParamSpec

import cvxpy as cp
import numpy as np

from qpmaxsum._arrays import FloatArray, frozen
from qpmaxsum.solvers.call import SOLVED, call_solver, default_solver, solver_name
from qpmaxsum.solvers.mps import write_mps
from qpmaxsum.solvers.residuals import kkt_residuals

Arguments = ParamSpec("Arguments")


class SolverWarning(UserWarning):
    """A solver did not reach an optimum, or the optimum shows that a model has no answer."""


class FrozenDict(dict):
    """A dictionary that cannot be changed, and that can be pickled, unlike a mapping proxy."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a result cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict]]:
        return FrozenDict, (dict(self),)


@dataclass(frozen=True, eq=False)
class Result:
    """A copy of what a solver returned, which later solves do not change.

    Attributes:
        status: cvxpy's word: "optimal", "optimal_inaccurate", "infeasible", "unbounded",
            "infeasible_or_unbounded", "user_limit" or "solver_error". Only the first two come
            with values. After the others `value` is NaN, and the mappings of values are empty.
        value: The objective at `primal`.
        solver: The solver's name.
        primal: Each variable's value, by name.
        dual: Each constraint's multipliers, by name. An integer program has none.
        residuals: The largest violation of "primal" and "dual" feasibility, "stationarity" and
            "complementarity", and the duality "gap", all absolute and recomputed from the data.
        timings: Seconds to "build" the model, for cvxpy to "compile" it, and to "solve" it.
        iterations: The solver's own count, if it gives one.
        message: The text of the warning, if there was one.
    """

    status: str
    value: float
    solver: str
    primal: Mapping[str, FloatArray] = field(repr=False)
    dual: Mapping[str, FloatArray] = field(repr=False)
    residuals: Mapping[str, float]
    timings: Mapping[str, float]
    iterations: int | None
    message: str = ""


class Model:
    """A real `cvxpy.Problem`, and its parts by name.

    Attributes:
        problem: The cvxpy problem.
        variables: Its variables, by name.
        constraints: Its constraints, by name.
    """

    def __init__(
        self, objective: cp.Minimize | cp.Maximize, constraints: Mapping[str, cp.Constraint]
    ) -> None:
        # A graph without edges, say, leaves constraints with no rows, which some solvers refuse.
        self.problem = cp.Problem(objective, [c for c in constraints.values() if c.size])
        self.variables: dict[str, cp.Variable] = {
            variable.name(): variable
            for part in (objective, *constraints.values())
            for variable in part.variables()
        }
        self.constraints = dict(constraints)
        self._build_seconds = 0.0

    def solve(self, solver: str | None = None, **options: Any) -> Result:
        """Solve the model, by default with HiGHS if it is linear and else with Clarabel.

        `options` go to the solver, as in `cvxpy.Problem.solve`.

        Warns:
            SolverWarning: If the status is not "optimal".
        """
        name = default_solver(self.problem) if solver is None else solver_name(solver)
        call = call_solver(self.problem, name, options)
        if call.status == cp.OPTIMAL:
            message = self._objection()
        else:
            message = f"{name} ended with status {call.status!r}. {call.message}".strip()
        if message:
            warnings.warn(message, SolverWarning, stacklevel=2)
        solved = call.status in SOLVED
        timings = FrozenDict(
            build=self._build_seconds, compile=call.compile_seconds, solve=call.solve_seconds
        )
        return Result(
            status=call.status,
            value=float(self.problem.objective.value) if solved else np.nan,
            solver=name,
            primal=FrozenDict(self._primal() if solved else {}),
            dual=FrozenDict(self._dual() if solved else {}),
            residuals=FrozenDict(kkt_residuals(self.problem) if solved else {}),
            timings=timings,
            iterations=call.iterations,
            message=message,
        )

    def write_mps(self, path: str | PathLike[str]) -> None:
        """Write the model in free MPS format, with its sense and its objective's constant.

        Columns and rows are named like `marginals[3]`. Those that cvxpy adds, as for a sum of
        squares, are "auxiliary" and "definition".

        Raises:
            ValueError: If the model is neither an LP, an integer LP nor a convex QP.
        """
        write_mps(self.problem, self.constraints, Path(path))

    def _objection(self) -> str:
        """Why an optimal solution is not what the model was built to find, if it is not."""
        return ""

    def _primal(self) -> dict[str, FloatArray]:
        return {
            name: frozen(variable.value if variable.size else np.empty(variable.shape))
            for name, variable in self.variables.items()
        }

    def _dual(self) -> dict[str, FloatArray]:
        if self.problem.is_mixed_integer():
            return {}
        return {
            name: frozen(
                np.reshape(constraint.dual_value if constraint.size else [], constraint.shape)
            )
            for name, constraint in self.constraints.items()
        }

    def __repr__(self) -> str:
        def listing(parts: Mapping[str, Any]) -> str:
            return ", ".join(f"{name} ({part.size})" for name, part in parts.items())

        return (
            f"<Model: {self.problem.objective.NAME} over {listing(self.variables)} "
            f"subject to {listing(self.constraints)}>"
        )


def formulation(build: Callable[Arguments, Model]) -> Callable[Arguments, Model]:
    """Time a function that builds a model."""

    @wraps(build)
    def timed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        started = perf_counter()
        model = build(*args, **kwargs)
        model._build_seconds = perf_counter() - started
        return model

    return timed
