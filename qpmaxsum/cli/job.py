"""What `predict` and `evaluate` ask of each kind of file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import click
import numpy as np

from qpmaxsum._files import write_text
from qpmaxsum.metrics.scores import are_entity_tags, entity_f1

Options = Mapping[str, Any]
# How often each true label, the first of a pair, got each predicted one.
Confusion = Counter[tuple[Any, Any]]


class Comparison(NamedTuple):
    """Predictions against the truth. Only sequences of tags such as B-PER have an `entity_f1`."""

    counts: Confusion
    entity_f1: float | None = None
    has_pixels: bool = False

    @classmethod
    def of_sequences(cls, true: Sequence[Sequence[str]], predicted: Sequence[Any]) -> "Comparison":
        pairs = zip(chain.from_iterable(true), np.concatenate(predicted).tolist(), strict=True)
        counts = Confusion(pairs)
        has_entities = are_entity_tags({tag for pair in counts for tag in pair})
        return cls(counts, entity_f1(true, predicted) if has_entities else None)


class Format(Protocol):
    """A module with these functions. Each refuses the options that it has no use for."""

    def predict(
        self, estimator: Any, data: Path, out: Path | None, options: Options, client: Any = None
    ) -> None: ...

    def compare(self, estimator: Any, data: Path, options: Options) -> Comparison: ...


def deliver(text: str, out: Path | None, encoding: str | None) -> None:
    """To standard output or to a file, in the input's encoding and with its own line ends."""
    if out is None:
        click.echo(text.encode(encoding or "utf-8"), nl=False)
    else:
        write_text(out, text, encoding or "utf-8")
        click.echo(f"Saved {out}")
