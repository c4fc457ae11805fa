"""A study: its settings, and the runs that they call for."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from qpmaxsum._checks import check_count, check_positive
from qpmaxsum.study.environment import machine
from qpmaxsum.study.fingerprints import fingerprint
from qpmaxsum.study.folder import Folder
from qpmaxsum.study.instances import Instance
from qpmaxsum.study.isolation import supervisor
from qpmaxsum.study.measuring import Rules
from qpmaxsum.study.names import as_tolerances, check_distinct, listed, spelled
from qpmaxsum.study.on_cluster import rows_from, workers_machine
from qpmaxsum.study.results import Results
from qpmaxsum.study.running import Bench, Run, save_all
from qpmaxsum.study.solvers import METHODS, Solver, every_solver
from qpmaxsum.study.study_file import read_settings
from qpmaxsum.study.suites import suite_settings
from qpmaxsum.study.trials import TRIALS

MAX_RUNS = 100_000


@dataclass(frozen=True, eq=False)
class Study:
    """Each solver on each formulation of each instance that it can take, at each tolerance.

    A study never changes. `dataclasses.replace` makes one with other settings.

    Args:
        instances: The problems.
        solvers: Names or `Solver` objects. By default, all that are installed.
        formulations: The only formulations to run. By default, all.
        tolerances: What to ask of the solvers. Rankings use the first.
        verify_tolerance: The largest relative residual and gap of a verified run.
        repeats: How often to time each run after its warm-up. Repeats end early once they have
            taken a quarter of `time_limit`.
        time_limit: The seconds for one solve, with building and compiling its model.
        memory_limit_mb: The most resident memory of a worker, with its libraries.
    """

    instances: Sequence[Instance]
    solvers: Sequence[Solver | str] | None = None
    _: KW_ONLY
    formulations: Sequence[str] | None = None
    tolerances: Sequence[float] = (1e-6,)
    verify_tolerance: float = 1e-4
    repeats: int = 3
    time_limit: float = 10.0
    memory_limit_mb: float = 4000.0

    def __post_init__(self) -> None:
        instances = listed("instances", self.instances)
        for each in instances:
            if not isinstance(each, Instance):
                raise TypeError(f"instances must be Instance objects, not {type(each).__name__}")
        given = every_solver() if self.solvers is None else listed("solvers", self.solvers)
        solvers = tuple(map(_as_solver, given))
        check_distinct("instances", (each.name for each in instances))
        check_distinct("solvers", (each.name for each in solvers))
        for name in "verify_tolerance", "time_limit", "memory_limit_mb":
            check_positive(name, getattr(self, name))
        check_count("repeats", self.repeats)
        object.__setattr__(self, "instances", instances)
        object.__setattr__(self, "solvers", solvers)
        object.__setattr__(self, "formulations", _formulations(self.formulations))
        object.__setattr__(self, "tolerances", as_tolerances(self.tolerances))
        count = sum(1 for _ in self._runs())
        if count == 0:
            raise ValueError("none of these solvers takes these formulations of these instances")
        if count > MAX_RUNS:
            raise ValueError(f"the study has {count:,} runs, and the limit is {MAX_RUNS:,}")

    @classmethod
    def suite(cls, name: str, seed: int = 0) -> Self:
        """The "quick" or the "full" suite, with instances generated from `seed`."""
        return cls(**suite_settings(name, seed))

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """The study that a TOML file describes. Its keys are this class's arguments."""
        try:
            return cls(**read_settings(Path(path)))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def run(self, out: str | PathLike[str], *, verbose: bool = True, client: Any = None) -> Results:
        """Do the runs that the folder `out` does not hold yet, and write the report there.

        Args:
            out: A new or empty folder, or one that this same study has written to.
            verbose: Whether to show progress.
            client: A `dask.distributed.Client`. Each of its worker processes then does one run at
                a time, so their hardware and versions must be alike.

        Raises:
            ValueError: If the folder holds another study, or other files.
        """
        runs = list(self._runs())
        where = machine() if client is None else workers_machine(client)
        folder = Folder.open(Path(out), self._settings(), len(runs), where)
        pending = {number: run for number, run in enumerate(runs) if number not in folder.rows}
        limits = Rules(self.verify_tolerance, self.repeats, self.time_limit), self.memory_limit_mb
        if client is None:
            with supervisor() as child:
                bench = Bench(child, *limits)
                save_all(runs, ((n, bench.row(run)) for n, run in pending.items()), folder, verbose)
        else:
            with closing(rows_from(client, pending, *limits)) as rows:
                save_all(runs, rows, folder, verbose)
        results = Results(out)
        results.write_report()
        return results

    @property
    def _solvers(self) -> list[Solver]:
        return [_as_solver(each) for each in self.solvers or ()]

    def _runs(self) -> Iterator[Run]:
        solvers = self._solvers
        for instance in self.instances:
            for name in instance.formulations or ():
                if name not in (self.formulations or TRIALS):
                    continue
                trial, problem = TRIALS[name], instance.problem
                for solver in solvers:
                    if name in (solver.formulations or TRIALS) and trial.suits(solver, problem):
                        for tolerance in self._tolerances(instance, name, solver):
                            yield Run(instance, trial, solver, tolerance)

    def _tolerances(self, instance: Instance, name: str, solver: Solver) -> Sequence[float | None]:
        if not TRIALS[name].takes_tolerance(solver):
            return [None]
        return [solver.tolerance] if solver.tolerance else instance.tolerances or self.tolerances

    def _settings(self) -> dict[str, Any]:
        """What the folder records, and what a resumed study must match."""
        return {
            **{name: _plain(value) for name, value in vars(self).items()},
            "instances": [
                _plain(vars(each) | {"problem": fingerprint(each.problem)})
                for each in self.instances
            ],
        }


def _as_solver(given: Any) -> Solver:
    if not isinstance(given, Solver):
        return Solver(spelled("solver", given, METHODS))
    if given.formulations is None:
        return given
    return replace(given, formulations=_formulations(given.formulations))


def _formulations(names: Any) -> tuple[str, ...] | None:
    if names is None:
        return None
    return tuple(spelled("formulation", name, TRIALS) for name in listed("formulations", names))


def _plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, Solver):
        value = vars(value)
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, str | int | float | None):
        return value
    return value.item() if isinstance(value, np.generic) else f"fingerprint {fingerprint(value)}"
