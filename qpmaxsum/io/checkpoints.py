"""Fits that survive a kill."""

import os
from collections.abc import Mapping
from contextlib import closing
from time import perf_counter
from typing import Any

import numpy as np

from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.io.archive import read_archive, write_archive
from qpmaxsum.io.files import PathLike
from qpmaxsum.io.saving import RECORDS, describe, rebuild

# These say how long and how loudly a fit runs, and not what it converges to.
_FREE_OPTIONS = {"max_iter", "time_limit", "warm_start", "n_jobs", "verbose"}
_RECORDS = RECORDS | {"Rows": Rows}


def fit_with_checkpoint(estimator: Any, X: Any, y: Any, path: PathLike, every: float = 30.0) -> Any:
    """`estimator.fit(X, y)`, which saves its working set to `path` and resumes from there.

    It saves after the first round and the last, and in between once `every` seconds have passed.
    A resumed fit counts its rounds and its time anew. Returns the estimator.

    Raises:
        ValueError: If `path` exists and is no checkpoint of these data and options.
    """
    if not every >= 0:
        raise ValueError(f"every must be a number of seconds, not {every!r}")
    if not hasattr(estimator, "rounds") or not hasattr(estimator, "warm_start"):
        raise ValueError(f"a {type(estimator).__name__} cannot resume from a checkpoint")
    warm_start, due = estimator.warm_start, 0.0
    try:
        if os.path.exists(path):
            _restore(estimator, X, y, path)
            estimator.warm_start = True
        for _ in estimator.rounds(X, y):
            if perf_counter() >= due:
                _write(estimator, path)
                due = perf_counter() + every
        _write(estimator, path)
    finally:
        estimator.warm_start = warm_start
    return estimator


def _write(estimator: Any, path: PathLike) -> None:
    content = describe(estimator) | {"fingerprint": estimator._fingerprint}
    if (kept := getattr(estimator, "working_set_", None)) is not None:
        content["working_set"] = {"rows": kept._rows, "alpha": kept._alpha, "serial": kept._serial}
    write_archive(path, "checkpoint", content, _RECORDS)


def _restore(estimator: Any, X: Any, y: Any, path: PathLike) -> None:
    content = read_archive(path, "checkpoint", _RECORDS)
    saved = rebuild(content, path)
    advice = "delete it, or name another file"
    if type(saved) is not type(estimator):
        raise ValueError(f"{path} is a checkpoint of a {type(saved).__name__}: {advice}")
    options = estimator.__getstate__()
    for name, value in saved.get_params().items():
        if name not in _FREE_OPTIONS and not _are_equal(value, options[name]):
            raise ValueError(
                f"{path} is a checkpoint made with {name}={value!r}, "
                f"not {options[name]!r}: {advice}"
            )
    # One round on a copy gives the data's fingerprint, and the features that the rows refer to.
    trial = type(estimator)(**estimator.get_params() | {"verbose": False})
    with closing(trial.rounds(X, y)) as rounds:
        next(rounds, None)
    same_labels = _are_equal(trial.classes_, saved.classes_)
    if trial._fingerprint != content.get("fingerprint") or not same_labels:
        raise ValueError(f"{path} is a checkpoint made from other data: {advice}")
    trial._weights = saved._weights
    if (kept := content.get("working_set")) is not None:
        examples = trial.working_set_._examples
        trial.working_set_ = WorkingSet._of(examples, kept["rows"], kept["alpha"], kept["serial"])
    vars(estimator).update(vars(trial), verbose=estimator.verbose)


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) or isinstance(second, Mapping):
        return bool(first == second)
    if isinstance(first, np.random.RandomState):
        return isinstance(second, np.random.RandomState)
    return np.array_equal(first, second)
