"""Calling a solver through cvxpy."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any

import cvxpy as cp

from qpmaxsum._clock import now

SOLVED = (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
_FEW_INEQUALITIES = 400
_TIME_LIMIT_OPTION = {
    "CLARABEL": "time_limit",
    "HIGHS": "time_limit",
    "OSQP": "time_limit",
    "SCS": "time_limit_secs",
}


@dataclass(frozen=True)
class Call:
    """How a call ended, in cvxpy's words, and the seconds that its two stages took."""

    status: str
    compile_seconds: float
    solve_seconds: float
    iterations: int | None = None
    message: str = ""


@cache
def installed_solvers() -> tuple[str, ...]:
    return tuple(cp.installed_solvers())


def solver_name(solver: object) -> str:
    """An installed solver's name as cvxpy spells it."""
    if not isinstance(solver, str) or solver.upper() not in installed_solvers():
        raise ValueError(
            f"solver {solver!r} is not installed; cvxpy has {', '.join(installed_solvers())}"
        )
    return solver.upper()


def default_solver(problem: cp.Problem) -> str:
    """The simplex method gives an exact vertex, but is slow on many inequalities alone."""
    has_equations = any(isinstance(each, cp.constraints.Equality) for each in problem.constraints)
    is_small = sum(each.size for each in problem.constraints) <= _FEW_INEQUALITIES
    suits_highs = problem.is_mixed_integer() or (problem.is_lp() and (has_equations or is_small))
    return "HIGHS" if suits_highs else "CLARABEL"


def accuracy_options(solver: str, tolerance: float) -> dict[str, Any]:
    """Options that ask for a tolerance. Other solvers keep their defaults."""
    first_order = {"eps_abs": tolerance, "eps_rel": tolerance}
    conic = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], min(tolerance, 1e-8))
    options: dict[str, dict[str, Any]] = {
        "OSQP": {**first_order, "max_iter": 100_000},
        "SCS": first_order,
        "CLARABEL": conic,
        # At its default of 1e-7 it cycles where the objective is not strictly convex.
        "HIGHS": {"qp_regularization_value": 1e-10},
    }
    return options.get(solver, {})


def time_limit_options(solver: str, deadline: float) -> dict[str, float]:
    if deadline == float("inf") or solver not in _TIME_LIMIT_OPTION:
        return {}
    return {_TIME_LIMIT_OPTION[solver]: max(deadline - now(), 1e-3)}


def call_solver(
    problem: cp.Problem, solver: str, options: Mapping[str, Any], deadline: float = float("inf")
) -> Call:
    """Solve `problem` in place. Its values mean something only if the status is in `SOLVED`.

    Raises:
        ValueError: If the solver cannot take this kind of problem, or refuses an option.
        TimeoutError: If `deadline`, a reading of `_clock.now`, passes with no point to return.
    """
    options = dict(options)
    verbose = options.pop("verbose", False)
    if solver == "HIGHS" and "qp_iteration_limit" not in options.get("highs_options", {}):
        # Its active-set method can cycle for ever on a degenerate QP.
        size = sum(part.size for part in (*problem.variables(), *problem.constraints))
        options.setdefault("qp_iteration_limit", 1000 + 20 * size)
    started = perf_counter()
    try:
        data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
    except cp.SolverError as error:
        raise ValueError(f"solver {solver} cannot take this model: {error}") from None
    compiled = perf_counter()
    if now() >= deadline:
        raise TimeoutError
    options = time_limit_options(solver, deadline) | options
    try:
        raw = chain.solve_via_data(problem, data, False, verbose, options)
    except (cp.SolverError, TypeError, ValueError) as error:
        raise ValueError(f"solver {solver} refused the model or an option: {error}") from error
    seconds = compiled - started, perf_counter() - compiled
    # OSQP takes Ctrl-C for itself while it runs.
    if getattr(getattr(raw, "info", None), "status", None) == "interrupted":
        raise KeyboardInterrupt
    try:
        with warnings.catch_warnings():
            # The status says the same, and the caller warns in its own terms.
            warnings.simplefilter("ignore", UserWarning)
            problem.unpack_results(raw, chain, inverse)
    except (cp.SolverError, ValueError) as error:
        if now() >= deadline:
            raise TimeoutError from None
        return Call(cp.SOLVER_ERROR, *seconds, message=str(error))
    return Call(problem.status, *seconds, iterations=problem.solver_stats.num_iters)
