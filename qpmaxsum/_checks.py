"""Checks of options that several layers share."""

from collections.abc import Collection
from numbers import Integral, Real
from time import perf_counter

import numpy as np


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}")


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")


def deadline_after(time_limit: float | None) -> float:
    """The `perf_counter` reading at which a limit in seconds runs out."""
    if time_limit is None:
        return np.inf
    if not isinstance(time_limit, Real) or not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds or None, not {time_limit!r}")
    return perf_counter() + time_limit
