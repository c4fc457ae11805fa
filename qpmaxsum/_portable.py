"""Pickling users' functions, which are often lambdas or closures."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle


class _ByValue:
    """Unpickles as the function itself."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[bytes]]:
        return pickle.loads, (cloudpickle.dumps(self._function),)


def portable(state: Mapping[str, Any]) -> dict[str, Any]:
    """An object's state for `__getstate__`, with each function in a form that pickle takes."""
    return {name: _ByValue(value) if callable(value) else value for name, value in state.items()}
