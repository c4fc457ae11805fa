"""Loops that end at a deadline."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from qpmaxsum._clock import now

Item = TypeVar("Item")


def check_deadline(deadline: float) -> None:
    if now() > deadline:
        raise TimeoutError


def in_time(items: Iterable[Item], deadline: float) -> Iterator[Item]:
    """The items, with a TimeoutError in place of the first one that comes after the deadline."""
    for item in items:
        check_deadline(deadline)
        yield item
