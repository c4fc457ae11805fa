"""Doing a study's runs, one at a time."""

import pickle
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import lru_cache
from typing import Any, NamedTuple

import psutil
from tqdm import tqdm

from qpmaxsum.study.folder import Folder
from qpmaxsum.study.instances import Instance
from qpmaxsum.study.isolation import Ending, call_isolated
from qpmaxsum.study.measuring import Allow, Rules, measure, prepare
from qpmaxsum.study.priming import load_kernels
from qpmaxsum.study.solvers import Solver, cvxpy_name, is_missing
from qpmaxsum.study.trials.base import Trial


class Run(NamedTuple):
    instance: Instance
    trial: Trial
    solver: Solver
    tolerance: float | None

    def identity(self) -> dict[str, Any]:
        instance = self.instance
        return {
            "instance": instance.name,
            "family": instance.family,
            "size": instance.size,
            "seed": instance.seed,
            "formulation": self.trial.name,
            "solver": self.solver.name,
            "tolerance": self.tolerance,
        }


def run_all(
    runs: Sequence[Run],
    rules: Rules,
    memory_limit_mb: float,
    folder: Folder,
    executor: Executor,
    verbose: bool,
) -> None:
    """Save a row for each run that has none."""

    @lru_cache(maxsize=1)
    def prepared(instance: Instance, trial: Trial) -> Ending:
        return call_isolated(executor, memory_limit_mb, prepare, trial, instance.problem, rules)

    def measured(run: Run) -> dict[str, Any]:
        instance, trial, solver, tolerance = run
        if is_missing(solver.method):
            reason = f"cvxpy does not find {cvxpy_name(solver.method)}"
            return _failure(Ending(None, "not_installed", reason))
        data = prepared(instance, trial)
        if data.value is None:
            return _failure(data)
        arguments = trial, data.value, solver, tolerance, rules
        ending = call_isolated(executor, memory_limit_mb, _measure_pickled, *arguments)
        row = _failure(ending) if ending.value is None else pickle.loads(ending.value)
        return row | {"peak_memory_mb": round(ending.peak_memory_mb, 1)}

    pending = [(number, run) for number, run in enumerate(runs) if number not in folder.rows]
    quiet = not (verbose and pending)
    if any(run.trial.runs_kernels for _, run in pending):
        if verbose:
            print("Loading the inner loops. The first time, compiling them takes a minute.")
        executor.submit(load_kernels).result()
    with tqdm(total=len(runs), initial=len(folder.rows), unit="run", disable=quiet or None) as bar:
        for number, run in pending:
            place = f"{run.instance.name}, {run.trial.name}, {run.solver.name}"
            bar.set_postfix_str(place)
            row = run.identity() | measured(run) | {"load": psutil.getloadavg()[0]}
            folder.save(number, row)
            bar.update()
            if bar.disable and not quiet:
                print(f"{len(folder.rows)}/{len(runs)} {place}: {_verdict(row)}", flush=True)


def _measure_pickled(allow: Allow, trial: Trial, data: bytes, *rest: Any) -> dict[str, Any]:
    return measure(allow, trial, pickle.loads(data), *rest)


def _failure(ending: Ending) -> dict[str, Any]:
    reason = " ".join(ending.reason.split())
    return {"status": ending.status, "claimed": False, "verified": False, "reason": reason}


def _verdict(row: dict[str, Any]) -> str:
    if row["verified"]:
        return f"verified, {row['seconds']:.3g} s"
    return f"{row['status']}, not verified: {row['reason']}"
