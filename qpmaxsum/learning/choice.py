"""Choosing the master."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qpmaxsum.learning.master import Master
from qpmaxsum.learning.native_master import NativeMaster
from qpmaxsum.learning.task import Task

# An interior-point step costs about rows × weights², and a round keeps a few rows per example.
_QUICK_WORK = 1_000_000
_QUICK_EXAMPLES = 300


def choose_master(
    task: Task, solver: str, options: Mapping[str, Any] | None, random: np.random.Generator
) -> Master:
    name = solver.lower() if isinstance(solver, str) else solver
    if name == "auto":
        n_examples = len(task.examples.C)
        quick = n_examples <= _QUICK_EXAMPLES and n_examples * task.model.size**2 <= _QUICK_WORK
        name = "clarabel" if quick or options else "native"
    if name == "native":
        if options:
            raise ValueError("solver_options go to a cvxpy solver, and solver='native' takes none")
        return NativeMaster(random)
    # A native fit never pays for importing cvxpy.
    from qpmaxsum.learning.cvxpy_master import CvxpyMaster
    from qpmaxsum.solvers.call import installed_solvers

    if not isinstance(name, str) or name.upper() not in installed_solvers():
        known = ", ".join(map(repr, ("auto", "native", *installed_solvers())))
        raise ValueError(f"solver={solver!r} is not one of {known}")
    return CvxpyMaster(name.upper(), options or {})
