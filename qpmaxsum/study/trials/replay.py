"""The QPs of one cutting-plane fit, solved again in the same order by each solver."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from qpmaxsum.qp.masters.warm_solvers import WARM_SOLVERS
from qpmaxsum.qp.working_set import WorkingSet
from qpmaxsum.study import solvers
from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.trials.base import Fit, Outcome, Trial
from qpmaxsum.study.trials.models import Primal, Values
from qpmaxsum.study.verification import Check

_PRIMAL = Primal()


class ColdReplay(Trial):
    name, problem_types = "replay_cold", (Fit,)
    meaning = "one fit's sequence of QPs, each a new cvxpy model"

    def suits(self, solver: Solver, problem: Any) -> bool:
        return solver.method != "auto" and _PRIMAL.suits(solver, problem)

    def takes_tolerance(self, solver: Solver) -> bool:
        return _PRIMAL.takes_tolerance(solver)

    def prepare(self, problem: Fit, time_limit: float, verify_tolerance: float) -> list[WorkingSet]:
        """The QPs, each example's rows in units of its loss. Clarabel's run repeats exactly."""
        recorder = clone(problem.estimator).set_params(
            solver="CLARABEL", solver_options=None, time_limit=None, verbose=False
        )
        recorded = [each.working_set for each in recorder.rounds(problem.X, problem.y)]
        # The first has only the rows that say ξ ≥ 0.
        return [each.in_solver_units(always=True)[0] for each in recorded[1:] or recorded]

    def solve(self, data: Any, solver: Solver, tolerance: Any, deadline: float) -> Outcome:
        return _in_total(_PRIMAL.solve(each, solver, tolerance, deadline) for each in data)

    def check(self, data: list[WorkingSet], answer: list[Values]) -> Check:
        """The last QP's objectives, with the worst residuals and gap of the sequence."""
        checks = np.array([_PRIMAL.check(*each) for each in zip(data, answer, strict=True)])
        return Check(*checks[-1, :2], *checks[:, 2:].max(axis=0))


class WarmReplay(ColdReplay):
    name = "replay_warm"
    meaning = "the same sequence in a kept model, each QP started from the last one's solution"

    def suits(self, solver: Solver, problem: Any) -> bool:
        return solvers.cvxpy_name(solver.method) in WARM_SOLVERS and super().suits(solver, problem)

    def solve(self, data: Any, solver: Solver, tolerance: Any, deadline: float) -> Outcome:
        return _in_total(self._steps(data, solver, tolerance, deadline))

    def _steps(
        self, data: list[WorkingSet], solver: Solver, tolerance: float, deadline: float
    ) -> Iterator[Outcome]:
        method = str(solver.method)
        kept = WARM_SOLVERS[solvers.cvxpy_name(method)]()
        for working_set in data:
            options = solvers.options_for(method, solver.options, tolerance, deadline)
            call, weights, multipliers = kept.solve(working_set, options)
            hard, margin = np.split(multipliers, working_set.row_start[:1])
            yield Outcome(
                status=call.status,
                answer=Values({"weights": weights}, {"hard": hard, "margin": margin}),
                method=method,
                solve_seconds=call.solve_seconds,
                build_seconds=call.compile_seconds,
                iterations=call.iterations,
            )


def _in_total(outcomes: Iterable[Outcome]) -> Outcome:
    """A sequence ends at the first QP that its solver gives up."""
    steps: list[Outcome] = []
    for step in outcomes:
        steps.append(step)
        if gave_up := step.answer is None or not step.status.startswith("optimal"):
            break
    worst = next((each for each in reversed(steps) if each.status != "optimal"), step)
    return Outcome(
        status=worst.status,
        answer=None if gave_up else [each.answer for each in steps],
        method=step.method,
        solve_seconds=sum(each.solve_seconds for each in steps),
        build_seconds=sum(each.build_seconds for each in steps),
        compile_seconds=sum(each.compile_seconds for each in steps),
        iterations=sum(each.iterations or 0 for each in steps) or None,
        reason=f"gave up on QP {len(steps)} of the sequence" if gave_up else "",
    )
