"""One solve of the compact primal (Taskar, Guestrin and Koller 2003)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qpmaxsum._clock import now
from qpmaxsum.formulations.compact import FlatTask, build_compact_primal
from qpmaxsum.learning.algorithms.rounds import Steps, check_dual, check_primal
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.master import MasterError
from qpmaxsum.learning.task import Task
from qpmaxsum.maxsum import polytope
from qpmaxsum.solvers.call import accuracy_options, call_solver, time_limit_options


def compact(task: Task, bounds: Certificate, solver: str, options: Mapping[str, Any]) -> Steps:
    """The solver is not trusted. Its multipliers, moved into the polytope, give the lower bound."""
    flat = FlatTask.of(task)
    model = build_compact_primal(flat)
    for tolerance in 1e-6, 1e-9:
        limits = accuracy_options(solver, tolerance) | time_limit_options(solver, bounds.deadline)
        call = call_solver(model.problem, solver, limits | dict(options))
        weights, masses = model.variables["weights"].value, model.constraints["maximum"].dual_value
        if any(part is None or not np.isfinite(part).all() for part in (weights, masses)):
            late = now() > bounds.deadline
            raise (
                TimeoutError if late else MasterError(f"{solver} ended with status {call.status!r}")
            )
        hard = model.constraints["hard"]
        rows = flat.margin.marginal_rows(polytope.into_polytope(flat.margin.batch.graphs, masses))
        check_dual(bounds, task.dual_point(rows, hard.dual_value if hard.size else 0.0))
        check_primal(task, bounds, weights)
        yield None if tolerance > 1e-9 else "stalled"
