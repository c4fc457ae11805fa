"""Algorithm 4: cutting planes on a working set."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import FloatArray
from qpmaxsum._clock import check_deadline, deadline_after
from qpmaxsum.qp.certificate import Certificate
from qpmaxsum.qp.errors import SolverFailure
from qpmaxsum.qp.masters.base import Master
from qpmaxsum.qp.masters.choice import choose_master
from qpmaxsum.qp.problem import Evaluation, LearningProblem
from qpmaxsum.qp.pruning import Pruner
from qpmaxsum.qp.rounds import Round
from qpmaxsum.qp.rows import Rows
from qpmaxsum.qp.stabilisation import Stabilisation
from qpmaxsum.qp.start import cold_start, warm_start
from qpmaxsum.qp.working_set import WorkingSet


def cutting_plane(
    problem: LearningProblem,
    master: str | Callable[[Any], Any] = "auto",
    tol: float = 1e-3,
    *,
    max_iter: int = 1000,
    time_limit: float | None = None,
    start: Round | ArrayLike | None = None,
    solver_options: Mapping[str, Any] | None = None,
    random_state: Any = 0,
) -> Iterator[Round]:
    """Solve a learning problem by adding violated rows to a working set, one round at a time.

    The last round has a `status`, with the meaning of `MaxSumSVM.status_`. The driver does not
    warn, and Ctrl-C raises as usual.

    Args:
        problem: From an SVM's `learning_problem`, or made of your own families of rows.
        master: What solves the QP on the working set: "auto", "native", a cvxpy solver,
            "HIGHS-WARM", "OSQP-WARM", or a function from a `formulations.Model` to its `Result`.
        tol: The relative duality gap to stop at.
        max_iter: The most rounds.
        time_limit: The most seconds, counted from this call.
        start: Weights to start from, or an earlier round. A round of the same problem brings its
            rows and bounds too.
        solver_options: Options for a cvxpy solver.
        random_state: Seeds the order in which the native master visits examples.
    """
    if not isinstance(problem, LearningProblem):
        raise TypeError(
            f"cutting_plane takes a LearningProblem, not a {type(problem).__name__}: "
            "call svm.learning_problem(X, y) for one"
        )
    deadline = deadline_after(time_limit)
    solver = choose_master(problem, master, solver_options, random_state)
    if start is None:
        start = cold_start(problem, deadline)
    elif not (isinstance(start, Round) and start.problem is problem):
        weights = start.weights if isinstance(start, Round) else start
        start = warm_start(problem, problem.checked(weights), deadline=deadline)
    solver.start_from(start.weights)
    return _rounds(problem, solver, Certificate(start, tol, max_iter, deadline))


def _rounds(problem: LearningProblem, master: Master, bounds: Certificate) -> Iterator[Round]:
    working_set, stabilisation, pruner = bounds.working_set, Stabilisation(bounds), Pruner(problem)
    while True:
        try:
            with problem.objective.regulariser.until(bounds.deadline):
                # 1. Solve the QP on the kept rows. Its dual objective is a lower bound.
                with bounds.timing("master"):
                    solved = master.solve(working_set, stabilisation.accuracy, bounds.deadline)
                    working_set, weights, model = solved
                    bounds.offer_dual(working_set)

                # 2. Find each example's most violated row [34]. Its slacks give an upper bound.
                with bounds.timing("oracle"):
                    check_deadline(bounds.deadline)
                    query, budget = stabilisation.query(weights), stabilisation.budget
                    found = problem.evaluate(query, budget, working_set)
                    bounds.offer_primal(found.weights, found.objective)
                    bounds.oracle_calls += problem.n_oracle_calls

                # 3. Keep the rows that are violated by enough [30].
                violated = _violated(found, working_set, weights, bounds)

                # 4. Stop when the gap is closed [31], or when nothing more can close it.
                stop_reason = stabilisation.review(found, budget, len(violated))
        except (SolverFailure, TimeoutError) as error:
            yield bounds.close_round(0, bounds.stop_reason_of(error), master.name)
            return
        yield bounds.close_round(len(violated), stop_reason, master.name, model)
        if bounds.status is not None:
            return
        working_set = pruner.update(working_set, violated, master.patience)


def _violated(
    found: Evaluation, working_set: WorkingSet, weights: FloatArray, bounds: Certificate
) -> Rows:
    """New hard rows, and the rows that would add more than ε/2m to the objective at the weights.

    The other half of ε is left to the master, which does not solve its QP exactly. This also sets
    the certificate's `estimate`: the objective at the weights, over all the rows seen.
    """
    objective, example = working_set.objective, found.rows.example
    violations, slacks = working_set.violations(weights, found.rows), working_set.slacks(weights)
    gains = objective.gains(example, slacks[example], violations)
    np.maximum.at(slacks, example, violations)
    bounds.estimate = objective.value(weights, slacks)
    least_gain = bounds.allowed_gap / (2 * len(objective.C))
    kept = found.rows[np.flatnonzero(gains > least_gain if least_gain < np.inf else gains > 0)]
    return Rows.join([*found.hard_rows, kept])
