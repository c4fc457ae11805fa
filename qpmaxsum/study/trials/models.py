"""Formulations that are one cvxpy model."""

from abc import abstractmethod
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from qpmaxsum import formulations
from qpmaxsum._arrays import FloatArray
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.qp.primal import row_multipliers
from qpmaxsum.qp.rows import Rows
from qpmaxsum.qp.space import RowSpace
from qpmaxsum.qp.working_set import WorkingSet
from qpmaxsum.solvers.call import call_solver, default_solver
from qpmaxsum.solvers.model import Model
from qpmaxsum.solvers.result import dual_values, primal_values
from qpmaxsum.study import solvers
from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.trials.base import Fit, NotApplicableError, Outcome, Trial
from qpmaxsum.study.verification import Check, check_model, check_relaxation, check_svm


class Values(NamedTuple):
    primal: dict[str, FloatArray]
    dual: dict[str, FloatArray]


class ModelTrial(Trial):
    runs_loops = False

    @abstractmethod
    def build(self, data: Any) -> Model: ...

    def is_linear(self, problem: Any) -> bool:
        return isinstance(problem, MaxSumProblem)

    def suits(self, solver: Solver, problem: Any) -> bool:
        unsuited = (solvers.HIGHS_QP,) if self.is_linear(problem) else solvers.LP_ONLY
        known = solver.method in ("auto", *solvers.CVXPY_METHODS)
        is_function = callable(solver.method) and not solvers.is_oracle_function(solver.method)
        return is_function or (known and solver.method not in unsuited)

    def takes_tolerance(self, solver: Solver) -> bool:
        return solvers.takes_tolerance(solver.method)

    def solve(self, data: Any, solver: Solver, tolerance: Any, deadline: float) -> Outcome:
        started = perf_counter()
        model = self.build(data)
        build_seconds = perf_counter() - started
        if callable(solver.method):
            result = solver.method(model, tolerance)
            seconds = perf_counter() - started - build_seconds
            answer = Values(result.primal, result.dual) if result.primal else None
            outcome = Outcome(str(result.status), answer, solver.name, seconds)
            outcome = replace(outcome, iterations=getattr(result, "iterations", None))
        else:
            outcome = _through_cvxpy(model, solver, tolerance, deadline)
        if outcome.answer is not None and model.problem.constraints and not outcome.answer.dual:
            raise NotApplicableError(
                f"{outcome.method} gives no multipliers here, so its answer cannot be checked"
            )
        return replace(outcome, build_seconds=build_seconds)


def _through_cvxpy(model: Model, solver: Solver, tolerance: Any, deadline: float) -> Outcome:
    method = default_solver(model.problem) if solver.method == "auto" else str(solver.method)
    options = solvers.options_for(method, solver.options, tolerance, deadline)
    try:
        call = call_solver(model.problem, solvers.cvxpy_name(method), options)
    except ValueError as error:
        if "cannot take this model" in str(error):
            raise NotApplicableError(error) from None
        raise
    # Even a solver that hit its own limit may have left a point worth checking.
    parts = [v.value for v in model.variables.values() if v.size]
    has_point = call.status in cp.settings.SOLUTION_PRESENT and all(p is not None for p in parts)
    return Outcome(
        status=call.status,
        answer=Values(primal_values(model), dual_values(model)) if has_point else None,
        method=method,
        solve_seconds=call.solve_seconds,
        compile_seconds=call.compile_seconds,
        iterations=call.iterations,
        reason=call.message,
    )


class Relaxation(ModelTrial):
    name, problem_types = "relaxation", (MaxSumProblem,)
    meaning = "the LP over the local polytope"

    def build(self, data: MaxSumProblem) -> Model:
        return formulations.lp_relaxation(data)

    def check(self, data: MaxSumProblem, answer: Values) -> Check:
        maxima = np.append(answer.dual["normalisation"], np.zeros(len(data.edges)))
        potentials = answer.dual["marginalisation"]
        return check_relaxation(data, answer.primal["marginals"], potentials, maxima)


class MinHeight(ModelTrial):
    name, problem_types = "min_height", (MaxSumProblem,)
    meaning = "the dual LP: the equivalent problem of least height"

    def build(self, data: MaxSumProblem) -> Model:
        return formulations.min_height(data)

    def check(self, data: MaxSumProblem, answer: Values) -> Check:
        marginals = np.zeros_like(data.theta)
        marginals[data.theta > -np.inf] = answer.dual["maximum"]
        potentials, maxima = answer.primal["potentials"], answer.primal["maxima"]
        return check_relaxation(data, marginals, potentials, maxima).as_dual()


class Primal(ModelTrial):
    name, problem_types = "primal", (WorkingSet, Fit)
    meaning = "the learning QP with every row written out"

    def prepare(self, problem: Any, time_limit: float, verify_tolerance: float) -> WorkingSet:
        if isinstance(problem, Fit):
            try:
                problem = problem.estimator.all_rows(problem.X, problem.y)
            except ValueError as error:
                raise NotApplicableError(error) from None
        # Multiplied out once, so that no solver's time to build includes it.
        rows = replace(Rows.of(problem.z, problem.b, problem.example), family=problem.rows.family)
        space = RowSpace(problem.space.n_weights, families=problem.space.families)
        return WorkingSet.of(problem.objective, space, rows, problem.multipliers, problem.serial)

    def build(self, data: WorkingSet) -> Model:
        return formulations.svm_primal(data)

    def check(self, data: WorkingSet, answer: Values) -> Check:
        return check_svm(data, answer.primal["weights"], row_multipliers(data, answer.dual))


class Dual(Primal):
    name = "dual"
    meaning = "the dual of the learning QP, with a multiplier for every row"

    def build(self, data: WorkingSet) -> Model:
        return formulations.svm_dual(data)

    def check(self, data: WorkingSet, answer: Values) -> Check:
        multipliers = answer.primal["multipliers"]
        weights, outside_norm = data.z.T @ multipliers, answer.dual["unregularised"]
        weights[len(weights) - len(outside_norm) :] = outside_norm
        return check_svm(data, weights, multipliers).as_dual()


class GivenModel(ModelTrial):
    name, problem_types = "model", (Model,)
    meaning = "an LP or a QP as it was given"

    def is_linear(self, problem: Model) -> bool:
        return bool(problem.problem.is_lp())

    def build(self, data: Model) -> Model:
        """A new problem over the same parts, for which cvxpy has cached nothing."""
        return Model(data.problem.objective, data.constraints)

    def check(self, data: Model, answer: Values) -> Check:
        return check_model(data, *answer)
