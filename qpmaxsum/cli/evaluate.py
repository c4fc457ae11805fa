"""`qpmaxsum evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from qpmaxsum.cli.common import (
    FILE_OR_FOLDER,
    INPUT,
    OUTPUT,
    check_output,
    decimal_option,
    edges_option,
    encoding_option,
    load_model,
    masks_option,
    scores_option,
)


@click.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=FILE_OR_FOLDER)
@masks_option
@click.option("--void", metavar="LABEL", help="Images: a label to leave out, besides the model's.")
@scores_option
@edges_option
@decimal_option
@encoding_option
@click.option("--picture", type=OUTPUT, help="Draw the confusion table to a .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
def evaluate(model: Path, data: Path, picture: Path | None, as_json: bool, **options: Any) -> None:
    """Score a model on labelled files.

    Prints the accuracy, each label's scores and a confusion table. Images add the mean IoU, and
    tags such as B-PER the F1 of whole entities.

    \b
    Examples:
      qpmaxsum evaluate scenes.qpm test/images --masks test/masks
      qpmaxsum evaluate tagger.qpm test.conllu --picture confusion.png
    """
    check_output(picture, model, data, options["masks"], options["edges"])
    if picture is not None and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"cannot draw to {picture}: end its name in .png, .svg or .pdf")
    from qpmaxsum.cli.formats import format_of_model
    from qpmaxsum.cli.scores import Scores

    estimator = load_model(model)
    comparison = format_of_model(estimator, data).compare(estimator, data, options)
    scores = Scores(comparison, estimator.classes_.tolist())
    if picture is not None:
        scores.draw(picture)
    click.echo(json.dumps(scores.as_dict()) if as_json else scores.as_text())
