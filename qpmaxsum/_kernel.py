"""How inner loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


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
