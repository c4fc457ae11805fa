"""Calling a function in a process of its own, under a time and a memory limit.

A supervisor process loads the libraries and the compiled loops once, and starts a worker for each
call. It never unpickles what it passes on, so no run can affect the next.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
import psutil
from cvxpy.lin_ops.lin_utils import ID_COUNTER
from joblib.externals.loky import ProcessPoolExecutor
from tqdm import tqdm

from qpmaxsum.study.trials.base import NotApplicableError

_POLL_SECONDS, _START_SECONDS = 0.01, 120.0
_ONE_THREAD = dict.fromkeys(
    (f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "RAYON")), "1"
)
# Forking saves each worker the imports, but only Linux's system libraries allow it.
_WORKERS: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


@dataclass(frozen=True)
class Ending:
    """The function's pickled value, or the status and the reason of its failure."""

    value: bytes | None = None
    status: str = ""
    reason: str = ""
    peak_memory_mb: float = 0.0


@contextmanager
def supervisor() -> Iterator[Executor]:
    """Unlike the standard library's pools, loky's does not run the user's script again."""
    pool = ProcessPoolExecutor(1, initializer=_settle_in, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def call_isolated(
    executor: Executor, memory_limit_mb: float, function: Callable[..., Any], *arguments: Any
) -> Ending:
    """`function(allow, *arguments)`, where `allow(stage, seconds)` sets the next deadline."""
    job = cloudpickle.dumps((function, arguments))
    return executor.submit(_supervise, job, ID_COUNTER.count, memory_limit_mb).result()


def _settle_in(owner: int) -> None:
    # Ctrl-C reaches every process of the terminal, and it is the study's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Statuses say what the warnings would.
    warnings.simplefilter("ignore")
    # tqdm's own lock is a semaphore of the system's, which a killed process would leak.
    tqdm.set_lock(threading.RLock())
    _end_with(owner)


def _end_with(owner: int) -> None:
    """A study that is killed must leave no process behind."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        _kill(psutil.Process())

    threading.Thread(target=watch, daemon=True).start()


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _supervise(job: bytes, next_cvxpy_id: int, memory_limit_mb: float) -> Ending:
    receiver, sender = _WORKERS.Pipe(duplex=False)
    worker = _WORKERS.Process(target=_work, args=(job, next_cvxpy_id, sender, os.getpid()))
    worker.start()
    sender.close()
    process = psutil.Process(worker.pid)
    try:
        return _watch(worker, process, receiver, memory_limit_mb)
    finally:
        _kill(process)
        worker.join()
        receiver.close()


def _watch(worker: Any, process: psutil.Process, receiver: Any, memory_limit_mb: float) -> Ending:
    stage, seconds, since, peak = "starting", _START_SECONDS, time.perf_counter(), 0.0
    while True:
        try:
            peak = max(peak, process.memory_info().rss / 1e6)
            if peak > memory_limit_mb:
                reason = f"killed at the limit of {memory_limit_mb:g} MB"
                return Ending(None, "memory_limit", reason, peak)
            message = receiver.recv() if receiver.poll(_POLL_SECONDS) else None
        except (EOFError, OSError, psutil.NoSuchProcess):
            worker.join(1)
            return Ending(None, "crashed", f"{_cause(worker.exitcode)} while {stage}", peak)
        if isinstance(message, Ending):
            return Ending(message.value, message.status, message.reason, peak)
        if message is not None:
            (stage, seconds), since = message, time.perf_counter()
        elif time.perf_counter() - since > seconds:
            reason = f"killed at the limit of {seconds:g} s while {stage}"
            return Ending(None, "time_limit", reason, peak)


def _cause(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exit code {exit_code}"


def _work(job: bytes, next_cvxpy_id: int, sender: Any, owner: int) -> None:
    _settle_in(owner)
    # cvxpy numbers its objects, and new ones must not clash with those of a pickled model.
    ID_COUNTER.count = max(ID_COUNTER.count, next_cvxpy_id)
    try:
        function, arguments = pickle.loads(job)
        value = function(lambda stage, seconds: sender.send((stage, seconds)), *arguments)
        ending = Ending(cloudpickle.dumps(value))
    except NotApplicableError as error:
        ending = Ending(None, "not_applicable", str(error))
    except MemoryError:
        ending = Ending(None, "memory_limit", "the system refused an allocation")
    except Exception as error:
        ending = Ending(None, "error", f"{type(error).__name__}: {error}")
    sys.stdout.flush()
    sender.send(ending)
    # The supervisor takes its last reading, and then ends this process.
    time.sleep(_START_SECONDS)
