"""How inner loops are compiled."""

from collections.abc import Callable
from time import perf_counter
from typing import TypeVar, cast

from numba import njit
from numba.core import event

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


event.register("numba:compiler_lock", _CompilerTimer())


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and cache it on disk.

    Kernels never allocate: callers pass the output and the scratch space. That lets numba drop
    reference counting, which makes slices and calls free. Sums may be reordered so that they
    vectorise; infinities keep their meaning, and no kernel may see or make a NaN.
    """
    compile_loop = njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "nsz", "nnan", "contract"},
        no_cfunc_wrapper=True,
        forceinline=True,
        _nrt=False,
    )
    return cast(Function, compile_loop(function))


def view(function: Function) -> Function:
    """A kernel's helper that returns a slice. Without reference counts it has to be inlined."""
    return cast(Function, njit(inline="always")(function))
