"""Choosing the master."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.level_master import LevelMaster
from qpmaxsum.learning.master import Master
from qpmaxsum.learning.native_master import NativeMaster
from qpmaxsum.learning.task import Task

# An interior-point step costs about examples × weights², as a round keeps a few rows of each.
_QUICK_WORK, _QUICK_EXAMPLES = 1e6, 300
_BEARABLE_WORK, _BEARABLE_EXAMPLES = 1e9, 50_000
_QUICK_WEIGHTS_WITH_POTENTIALS = 1000


def choose_master(
    task: Task, solver: str, options: Mapping[str, Any] | None, random: np.random.Generator
) -> Master:
    name = solver.lower() if isinstance(solver, str) else solver
    if task.examples.extra:
        from qpmaxsum.learning.confinement import ConfinedMaster

        checked = _cvxpy_master("CLARABEL" if name == "auto" else solver, options)
        return ConfinedMaster(checked.name, options or {}, task.initial())
    if task.examples.l1_prices is not None:
        from qpmaxsum.learning.cvxpy_master import CvxpyMaster

        return CvxpyMaster(
            _cvxpy_master("HIGHS" if name == "auto" else solver, options).name, options or {}
        )
    if name == "native" or task.examples.kernel is not None:
        return LevelMaster(random) if task.model.n_potentials else NativeMaster(random)
    if name != "auto":
        return _cvxpy_master(solver, options)
    if task.model.n_potentials:
        small = task.model.size <= _QUICK_WEIGHTS_WITH_POTENTIALS
        needs_cvxpy = options or task.examples.n_unregularised
        return _cvxpy_master("CLARABEL", options) if small or needs_cvxpy else LevelMaster(random)
    n_examples = len(task.examples.C)
    work = n_examples * task.model.size**2
    if options or (n_examples <= _QUICK_EXAMPLES and work <= _QUICK_WORK):
        return _cvxpy_master("CLARABEL", options)
    if n_examples <= _BEARABLE_EXAMPLES and work <= _BEARABLE_WORK:
        return NativeThenClarabel(NativeMaster(random))
    return NativeMaster(random)


class NativeThenClarabel:
    """Coordinate ascent, unless the QP turns out too ill-conditioned for it."""

    def __init__(self, native: NativeMaster) -> None:
        self._current: Master = native

    @property
    def name(self) -> str:
        return self._current.name

    @property
    def patience(self) -> int:
        return self._current.patience

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        if isinstance(self._current, NativeMaster) and self._current.is_struggling:
            self._current = _cvxpy_master("CLARABEL", None)
        return self._current.solve(working_set, accuracy, deadline)


def _cvxpy_master(solver: object, options: Mapping[str, Any] | None) -> Master:
    # A native fit never pays for importing cvxpy.
    from qpmaxsum.learning.cvxpy_master import CvxpyMaster
    from qpmaxsum.learning.kept import KEPT
    from qpmaxsum.learning.kept_master import KeptMaster
    from qpmaxsum.solvers.call import installed_solvers

    if not isinstance(solver, str) or solver.upper() not in installed_solvers():
        known = ", ".join(map(repr, ("auto", "native", *installed_solvers())))
        raise ValueError(f"solver={solver!r} is not one of {known}")
    # A user's options are in cvxpy's terms.
    if solver.upper() in KEPT and not options:
        return KeptMaster(solver.upper())
    return CvxpyMaster(solver.upper(), options or {})
