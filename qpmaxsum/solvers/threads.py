"""Waiting for a call that cannot be interrupted, in a way that can."""

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from qpmaxsum._clock import now

Value = TypeVar("Value")

# On Windows a wait without an end is deaf to Ctrl-C.
_POLL_SECONDS = 0.1
# Threads are used again, because HiGHS sets up a pool of its own for each new one.
_idle: list[SimpleQueue] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(function: Callable[..., Value], *arguments: Any) -> Future[Value]:
    """Start a call in a thread that, unlike an executor's, does not keep Python from exiting."""
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        Thread(target=_serve, args=(jobs,), daemon=True).start()
    future: Future[Value] = Future()
    jobs.put((future, function, arguments))
    return future


def result_by(future: Future[Value], deadline: float = float("inf")) -> Value:
    """The call's value. After Ctrl-C or a `TimeoutError`, the call itself goes on."""
    while not wait([future], min(max(deadline - now(), 0), _POLL_SECONDS)).done:
        if now() >= deadline:
            raise TimeoutError
    return future.result()


def _serve(jobs: SimpleQueue) -> None:
    while True:
        _do(jobs, *jobs.get())


def _do(jobs: SimpleQueue, future: Future, function: Callable, arguments: tuple) -> None:
    try:
        outcome, settle = function(*arguments), future.set_result
    except BaseException as error:
        outcome, settle = error, future.set_exception
    _idle.append(jobs)
    settle(outcome)
