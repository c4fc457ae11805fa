"""Showing a fit's rounds."""

import sys
from collections.abc import Iterator

from tqdm import tqdm

from qpmaxsum.learning.certificate import Round

_QUIET_SECONDS = 2.0


def shown(rounds: Iterator[Round], verbose: bool | int | str) -> Iterator[Round]:
    """A true `verbose` prints each round. "auto" keeps one line up to date during a long fit."""
    if verbose == "auto":
        yield from _on_one_line(rounds)
        return
    for each in rounds:
        if verbose:
            print(_describe(each), flush=True)
        yield each


def _on_one_line(rounds: Iterator[Round]) -> Iterator[Round]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    layout = "{desc}  [{elapsed}]"
    with tqdm(disable=not watched, delay=_QUIET_SECONDS, bar_format=layout, leave=False) as line:
        for each in rounds:
            line.set_description_str(_describe(each), refresh=False)
            line.update()
            yield each


def _describe(each: Round) -> str:
    return (
        f"round {each.number:3d}  lower bound {each.lower_bound:<11.6g} "
        f"objective {each.objective:<11.6g} gap {each.gap:.1e}  rows {len(each.working_set)}"
    )
