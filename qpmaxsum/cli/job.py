"""What `predict` and `evaluate` ask of each kind of file."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import click

from qpmaxsum._files import write_text

Options = Mapping[str, Any]
# How often each true label, the first of a pair, got each predicted one.
Confusion = Counter[tuple[Any, Any]]


class Format(Protocol):
    """A module with these functions. Each refuses the options that it has no use for."""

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
