"""Timing, memory, and the lines that benchmarks print."""

import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from qpmaxsum._compiled import stop_interpreting

# A warm-up on a tiny case must compile the loops.
stop_interpreting()


@dataclass(frozen=True)
class Timing:
    seconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        spread = f" ({min(self.seconds):.3g} to {max(self.seconds):.3g})"
        return f"{self.median:.3g} s" + spread * (len(self.seconds) > 1)


def timed(*works: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> list[Timing]:
    """The works take turns, so that a busy spell of the machine slows them alike."""
    timings = [Timing([]) for _ in works]
    for repeat in range(-warm_up, repeats):
        for work, timing in zip(works, timings, strict=True):
            started = perf_counter()
            work()
            if repeat >= 0:
                timing.seconds.append(perf_counter() - started)
    return timings


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report(text: str, met: bool | None = None) -> None:
    """`met` says whether a target is met, if the line has one."""
    print(f"  {text}" + {None: "", True: "  [met]", False: "  [MISSED]"}[met], flush=True)


def report_bracket(svm: Any, optimum: float, digits: int) -> None:
    """`optimum` is known to `digits` decimals."""
    rounding = 0.5 * 10**-digits
    inside = svm.lower_bound_ - rounding <= optimum <= svm.objective_ + rounding
    report(
        f"{svm.solver_}: {svm.status_} in {svm.n_iter_} rounds, "
        f"{svm.lower_bound_:.{digits}f} <= {optimum:.{digits}f} <= {svm.objective_:.{digits}f}",
        bool(inside and svm.status_ == "optimal"),
    )


def report_memory(limit: float) -> None:
    report(f"peak memory {peak_gigabytes():.2f} GB, limit {limit} GB", peak_gigabytes() < limit)


def report_shares(svm: Any) -> None:
    history = svm.history_
    total = history["seconds"].iloc[-1]
    master, oracle = (history[f"{part}_seconds"].sum() / total for part in ("master", "oracle"))
    report(f"{total:.2f} s: {master:.0%} in the master, {oracle:.0%} in the oracle")
