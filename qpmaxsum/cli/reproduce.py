"""`qpmaxsum reproduce`: the paper's experiments."""

import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from qpmaxsum.cli.common import INPUT

seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of all that is generated."
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default=".",
    help="The folder for the picture.  [default: the current one]",
)


@click.group()
def reproduce() -> None:
    """Run an experiment of Franc and Savchynskyy's paper. None needs a download.

    Example: qpmaxsum reproduce sudoku
    """


@reproduce.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with train/, val/ and test/, each with images/ and a folder of masks.",
)
@click.option("--masks", help="The name of the masks' folders.  [default: masks3, or else masks]")
@seed_option
@out_option
def segmentation(data: Path | None, masks: str | None, seed: int, out: Path) -> None:
    """Segment generated scenes, or your images, with three classifiers.

    Example: qpmaxsum reproduce segmentation --data camvid
    """
    if masks and not data:
        raise click.UsageError("--masks needs --data")
    from qpmaxsum.experiments.segmentation import run

    _show(lambda: run(data, masks, seed, _say), out / "segmentation.png")


@reproduce.command()
@click.option(
    "--puzzles", type=INPUT, help="Test puzzles, as 81 digits a line; a blank is 0 or '.'."
)
@seed_option
@out_option
def sudoku(puzzles: Path | None, seed: int, out: Path) -> None:
    """Learn the rules of Sudoku from one solved puzzle, and solve others.

    Example: qpmaxsum reproduce sudoku --seed 1
    """
    from qpmaxsum.experiments.sudoku import run

    _show(lambda: run(puzzles, seed, _say), out / "sudoku.png")


@reproduce.command("handwritten-sudoku")
@seed_option
@out_option
def handwritten_sudoku(seed: int, out: Path) -> None:
    """Read grids of handwritten digits, with and without learned rules.

    Example: qpmaxsum reproduce handwritten-sudoku --out pictures
    """
    from qpmaxsum.experiments.handwritten_sudoku import run

    _show(lambda: run(seed, _say), out / "handwritten-sudoku.png")


def _say(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(text, err=True)


def _show(experiment: Callable[[], Any], picture: Path) -> None:
    picture.parent.mkdir(parents=True, exist_ok=True)
    report = experiment()
    click.echo(report.table.to_string())
    for note in report.notes:
        click.echo("\n" + textwrap.fill(note, 100))
    report.figure.savefig(picture, dpi=110)
    click.echo(f"\nSaved {picture}")
