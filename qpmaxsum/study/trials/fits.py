"""A whole fit, with the solver as its master."""

from time import perf_counter
from typing import Any

from sklearn.base import clone

from qpmaxsum._clock import now
from qpmaxsum.study import solvers
from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.trials.base import Fit, Outcome, Trial
from qpmaxsum.study.verification import Check, check_svm


class CuttingPlane(Trial):
    name, problem_types = "cutting_plane", (Fit,)
    meaning = "the learning QP by cutting planes, with the solver as the master"

    def suits(self, solver: Solver, problem: Any) -> bool:
        known = solver.method in ("auto", "native", *solvers.CVXPY_METHODS)
        return known and solver.method not in solvers.LP_ONLY

    def takes_tolerance(self, solver: Solver) -> bool:
        """It is the fit's `tol`. The driver decides what to ask of the master."""
        return True

    def solve(self, data: Fit, solver: Solver, tolerance: Any, deadline: float) -> Outcome:
        started = perf_counter()
        svm = clone(data.estimator).set_params(
            solver=solvers.cvxpy_name(solver.method),
            solver_options=dict(solver.options) or None,
            tol=tolerance,
            time_limit=max(deadline - now(), 0),
            n_jobs=1,
            verbose=False,
        )
        rounds = svm.rounds(data.X, data.y)
        built = perf_counter()
        best_dual = max((each.working_set for each in rounds), key=lambda rows: rows.lower_bound)
        return Outcome(
            status=svm.status_,
            answer=(svm._weights, best_dual),
            method=svm.solver_,
            solve_seconds=perf_counter() - built,
            build_seconds=built - started,
            iterations=svm.n_iter_,
        )

    def check(self, data: Fit, answer: Any) -> Check:
        """The fit's own bounds are not read. New oracles give the slacks at its weights."""
        expanded, working_set = answer
        task = data.task()
        weights = task.model.contract(expanded)
        objective = task.objective(weights, task.separate(weights, float("inf")).slacks)
        return check_svm(working_set, weights, working_set.multipliers, objective)
