"""What `fit`, `predict` and `evaluate` ask of each kind of file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import click

from qpmaxsum._files import write_text
from qpmaxsum.cluster import Data

Options = Mapping[str, Any]
# How often each true label, the first of a pair, got each predicted one.
Confusion = Counter[tuple[Any, Any]]


@dataclass(frozen=True)
class TrainingData:
    """Training data, and the estimator's options that suit them."""

    recipe: Any
    X: Any
    y: Any
    options: Options
    summary: str

    def placed(self, client: Any) -> tuple[Any, Any]:
        """X and y as `fit` takes them, on the client's cluster if there is one."""
        if client is None or isinstance(self.X, Data):
            return self.X, self.y
        return Data.split(client, self.X, self.y), None


class Format(Protocol):
    """A module with these functions. Each refuses the options that it has no use for."""

    def read_training(self, data: Path, options: Options, client: Any = None) -> TrainingData: ...

    def predict(
        self, estimator: Any, data: Path, out: Path | None, options: Options, client: Any = None
    ) -> None: ...

    def confusion(self, estimator: Any, data: Path, options: Options) -> Confusion: ...


def deliver(text: str, out: Path | None) -> None:
    """To standard output, in UTF-8 and with its own line ends, or to a file."""
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_text(out, text)
        click.echo(f"Saved {out}")


def listed(noun: str, items: Sequence[Any], most: int = 20) -> str:
    """Like "3 labels: a, b, c"."""
    shown = ", ".join(map(str, items[:most])) + ", ..." * (len(items) > most)
    return counted(len(items), noun) + f": {shown}" * bool(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
