"""A whole fit, with the solver as its master."""

from collections.abc import Iterable
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from qpmaxsum._clock import now
from qpmaxsum.qp.rounds import Round
from qpmaxsum.qp.working_set import WorkingSet
from qpmaxsum.study import solvers
from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.trials.base import Fit, Outcome, Trial
from qpmaxsum.study.verification import Check, check_svm


class CuttingPlane(Trial):
    name, problem_types = "cutting_plane", (Fit,)
    meaning = "the learning QP by cutting planes, with the solver as the master"

    def suits(self, solver: Solver, problem: Any) -> bool:
        known = solver.method in ("auto", "native", *solvers.CVXPY_METHODS, *solvers.WARM_METHODS)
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
        last, best_dual = followed(rounds)
        return Outcome(
            status=svm.status_,
            answer=(np.array(last.weights), best_dual),
            method=svm.solver_,
            solve_seconds=perf_counter() - built,
            build_seconds=built - started,
            iterations=svm.n_iter_,
        )

    def check(self, data: Fit, answer: Any) -> Check:
        """The fit's own bounds are not read. New oracles give the slacks at its weights."""
        weights, working_set = answer
        problem = working_set.space.source.under(working_set.objective)
        return check_svm(working_set, weights, working_set.multipliers, problem)


def followed(rounds: Iterable[Round]) -> tuple[Round, WorkingSet]:
    """A run's last round, and the working set that proves its lower bound."""
    rest = iter(rounds)
    last = next(rest)
    best = last.working_set
    for last in rest:
        best = max(best, last.working_set, key=lambda rows: rows.lower_bound)
    return last, best
