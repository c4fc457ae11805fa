"""How inner loops are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from time import perf_counter
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core import event
from numba.cpython.unsafe import numbers

from qpmaxsum._clock import discount

Function = TypeVar("Function", bound=Callable[..., object])


class _CompilerTimer(event.Listener):
    """Takes the time under numba's compiler lock off the clock. The lock is re-entrant."""

    depth, started = 0, 0.0

    def on_start(self, _: object) -> None:
        if self.depth == 0:
            self.started = perf_counter()
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            discount(perf_counter() - self.started)


class _CompilerNotice(event.Listener):
    """Tells a terminal, once, why nothing seems to happen. Loading from the cache is silent."""

    is_given = False

    def on_start(self, compiling: Any) -> None:
        ours = compiling.data["dispatcher"].py_func.__module__.startswith("qpmaxsum.")
        if ours and not self.is_given and sys.stderr is not None and sys.stderr.isatty():
            self.is_given = True
            print(
                "qpmaxsum: compiling the loops that this needs, on first use only", file=sys.stderr
            )

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compiler_lock", _CompilerTimer())
event.register("numba:compile", _CompilerNotice())


def compiled(function: Function) -> Function:
    """Compile a loop on first use, and cache it on disk.

    A loop never allocates: its caller passes the output and the scratch space. That lets numba drop
    reference counting, which makes slices and calls free. Sums may be reordered so that they
    vectorise; infinities keep their meaning, and no loop may see or make a NaN.
    """
    if config.DISABLE_JIT:
        return function
    compile_loop = njit(
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "nsz", "nnan", "contract"},
        no_cfunc_wrapper=True,
        forceinline=True,
        _nrt=False,
    )
    loop = compile_loop(function)
    # numba looks for a writable folder beside the code, then in the user's cache. It may find none.
    with suppress(RuntimeError):
        loop.enable_caching()
    return cast(Function, loop)


def view(function: Function) -> Function:
    """A loop's helper that returns a slice. Without reference counts it has to be inlined."""
    return cast(Function, njit(inline="always")(function))


@cache
def interpreted(loop: Function) -> Function:
    """The loop as plain Python, with the loops of its file that it calls. It takes any numbers."""
    names = dict(getattr(loop, "py_func", loop).__globals__)
    for name, value in names.items():
        if hasattr(value, "py_func"):
            names[name] = FunctionType(value.py_func.__code__, names)
    return names[loop.__name__]


def _count_trailing_zeros(bits: int) -> int:
    return int(bits & -bits).bit_length() - 1


# numba's is one instruction, but exists only in compiled code.
trailing_zeros = _count_trailing_zeros if config.DISABLE_JIT else numbers.trailing_zeros
