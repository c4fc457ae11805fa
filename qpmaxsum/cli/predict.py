"""`qpmaxsum predict`."""

from pathlib import Path
from typing import Any

import click

from qpmaxsum.cli.common import (
    FILE_OR_FOLDER,
    INPUT,
    check_output,
    connected,
    decimal_option,
    edges_option,
    encoding_option,
    load_model,
    scheduler_option,
    scores_option,
)


@click.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=FILE_OR_FOLDER)
@click.option(
    "-o",
    "--out",
    type=click.Path(writable=True, path_type=Path),
    help="A file, or for images a folder.  [default: standard output]",
)
@click.option(
    "--overlays",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Images: a folder for the images, tinted by label.",
)
@scores_option
@edges_option
@decimal_option
@encoding_option
@click.option(
    "--k-best", type=click.IntRange(1, 1000), metavar="K", help="Give the K best labelings."
)
@click.option(
    "--margins",
    is_flag=True,
    default=None,
    help="Give each node's margin: the quality that is lost if its label has to change.",
)
@scheduler_option
def predict(
    model: Path, data: Path, out: Path | None, scheduler: str | None, **options: Any
) -> None:
    """Label new files with a model from `qpmaxsum fit`.

    Images give masks in the style of the training masks. A CoNLL file comes back with its tags
    replaced, and a table with a column named "predicted".

    \b
    Examples:
      qpmaxsum predict scenes.qpm photos -o masks --overlays tinted
      qpmaxsum predict tagger.qpm new.conllu --k-best 3 --margins
    """
    check_output(out, model, data, options["edges"], options["overlays"])
    check_output(options["overlays"], data)
    from qpmaxsum.cli.formats import format_of_model

    estimator = load_model(model)
    if scheduler is not None and (options["k_best"] or options["margins"]):
        raise ValueError("--k-best and --margins run in one process: leave out --scheduler")
    with connected(scheduler) as client:
        format_of_model(estimator, data).predict(estimator, data, out, options, client)
