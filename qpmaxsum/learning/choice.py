"""Choosing the master."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.level_master import LevelMaster
from qpmaxsum.learning.master import Master
from qpmaxsum.learning.native_master import NativeMaster
from qpmaxsum.learning.task import Task

# An interior-point step costs about examples × weights², as a round keeps a few rows of each.
_BEARABLE_WORK, _BEARABLE_EXAMPLES = 1e9, 50_000
_QUICK_WORK, _LARGE_SAMPLE = 1e6, 5000
_BEARABLE_WEIGHTS_WITH_POTENTIALS, _MOST_LEVEL_ROUNDS = 1000, 40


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
    if options or task.examples.n_unregularised:
        return _cvxpy_master("CLARABEL", options)
    if task.model.n_potentials:
        if task.model.size > _BEARABLE_WEIGHTS_WITH_POTENTIALS:
            return LevelMaster(random)
        return NativeThenClarabel(LevelMaster(random), lambda rounds: rounds >= _MOST_LEVEL_ROUNDS)
    native, n_examples = NativeMaster(random), len(task.examples.C)
    # An exact master saves rounds, and with large samples the rounds are what costs.
    is_quick = n_examples * task.model.size**2 <= _QUICK_WORK
    if is_quick and task.examples.features.shape[0] >= _LARGE_SAMPLE * n_examples:
        return _cvxpy_master("CLARABEL", None)
    if n_examples <= _BEARABLE_EXAMPLES and n_examples * task.model.size**2 <= _BEARABLE_WORK:
        return NativeThenClarabel(native, lambda rounds: native.is_struggling)
    return native


class NativeThenClarabel:
    """Coordinate ascent, unless the QP turns out too ill-conditioned for it."""

    def __init__(self, native: Master, is_struggling: Callable[[int], bool]) -> None:
        self._current = self._native = native
        self._is_struggling, self._rounds = is_struggling, 0

    @property
    def name(self) -> str:
        return self._current.name

    @property
    def patience(self) -> int:
        return self._current.patience

    def solve(
        self, working_set: WorkingSet, accuracy: float, deadline: float
    ) -> tuple[WorkingSet, FloatArray]:
        if self._current is self._native and self._is_struggling(self._rounds):
            self._current = _cvxpy_master("CLARABEL", None)
        self._rounds += 1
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
