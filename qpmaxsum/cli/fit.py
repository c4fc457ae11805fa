"""`qpmaxsum fit`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from qpmaxsum.cli.common import (
    FILE_OR_FOLDER,
    OUTPUT,
    check_output,
    connected,
    decimal_option,
    edges_option,
    encoding_option,
    masks_option,
    scheduler_option,
    scores_option,
)

_INTERRUPTED = 128 + signal.SIGINT
_POSITIVE = click.FloatRange(0, min_open=True)


def _prices(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    if text.startswith("0,"):
        raise click.BadParameter("write decimals with a point; commas part the values to try")
    return [_POSITIVE(part, option, context) for part in text.split(",")]


@click.command()
@click.argument("data", type=FILE_OR_FOLDER)
@click.option("-o", "--out", type=OUTPUT, required=True, help="The model file to write.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["images", "conll", "table"]),
    help="What DATA is, if its name does not tell.",
)
@masks_option
@click.option("--void", metavar="LABEL", help="Images: an index or colour to leave out.")
@click.option("--pixels", type=click.IntRange(1), help="Images: shrink larger ones to this size.")
@scores_option
@click.option(
    "--label",
    metavar="COLUMN",
    help="The labels.  [default: label; upos in CoNLL-U; the last column in CoNLL]",
)
@click.option("--word", metavar="COLUMN", help="CoNLL: the words.  [default: form, or 1]")
@click.option(
    "--feature",
    metavar="COLUMN",
    multiple=True,
    help="CoNLL: a further column to learn from. May be repeated.",
)
@click.option("--sequence", metavar="COLUMN", help="Tables: equal values here make one sequence.")
@edges_option
@click.option("--id", metavar="COLUMN", help="Tables: the nodes' names in --edges.  [default: id]")
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="Tables: a column whose numbers are only names. May be repeated.",
)
@click.option(
    "--ignore", metavar="COLUMN", multiple=True, help="Tables: no feature. May be repeated."
)
@decimal_option
@encoding_option
@click.option(
    "-C",
    "--C",
    "prices",
    metavar="C",
    callback=_prices,
    help="The price of slack. 'auto', or a list like 0.1,1,10, chooses on held-out data.",
)
@click.option(
    "--metric",
    type=click.Choice(["accuracy", "entity_f1", "mean_iou"]),
    help="What chooses C.  [default: entity_f1 for tags such as B-PER, else accuracy]",
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The share of samples held out to choose C.",
)
@click.option(
    "--constraint",
    metavar="NAME",
    help="none, supermodular or strictly_trivial.  [default: supermodular for images of up to "
    "four labels, else none]",
)
@click.option("--pairwise", metavar="NAME", help="full, symmetric, potts or none.")
@click.option("--class-weight", type=click.Choice(["balanced"]), help="Make rare labels count.")
@click.option("--algorithm", metavar="NAME", help="cutting_plane, frank_wolfe, or another.")
@click.option("--solver", metavar="NAME", help="auto, native, or a cvxpy solver such as OSQP.")
@click.option("--oracle", metavar="NAME", help="An oracle of the solve command.")
@click.option("--relaxed", is_flag=True, default=None, help="Train on the LP relaxation.")
@click.option("--tol", type=_POSITIVE, help="The relative gap to stop at.  [default: 0.01]")
@click.option("--max-iter", type=click.IntRange(1), help="The most rounds.")
@click.option("--time-limit", type=_POSITIVE, metavar="S", help="The most seconds for each fit.")
@click.option("--jobs", "n_jobs", type=int, help="Threads; -1 is all cores.  [default: 1]")
@click.option("--seed", "random_state", type=click.IntRange(0, 2**32 - 1), help="[default: 0]")
@click.option("--checkpoint", type=OUTPUT, help="Save progress here, and resume if it exists.")
@click.option(
    "--checkpoint-every",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    metavar="S",
    help="Seconds between checkpoints.",
)
@scheduler_option
def fit(
    data: Path,
    out: Path,
    kind: str | None,
    prices: list[float] | str | None,
    metric: str | None,
    holdout: float,
    checkpoint: Path | None,
    checkpoint_every: float,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Train on images and masks, a CoNLL file or a table.

    DATA is a folder of images, a .conllu or .conll file, or a .csv or .tsv table.

    \b
    Examples:
      qpmaxsum fit images --masks masks --void 255 -o scenes.qpm
      qpmaxsum fit train.conllu -C auto -o tagger.qpm
      qpmaxsum fit steps.csv --label activity --sequence walk -o steps.qpm
    """
    check_output(out, data, options["masks"], options["edges"], checkpoint)
    check_output(checkpoint, data, options["masks"], options["edges"])
    import qpmaxsum as qm
    from qpmaxsum.cli.training import Trainer
    from qpmaxsum.io.training_data import READING_OPTIONS, make_estimator, read_training

    reading = {name: options.pop(name) for name in READING_OPTIONS}
    if metric is not None and (prices is None or len(prices) == 1):
        raise ValueError("--metric chooses C: pass -C auto, or a list like -C 0.1,1")
    if scheduler is not None and options["n_jobs"] is not None:
        raise ValueError("--jobs does not apply to a cluster: give its workers --nthreads")
    client = click.get_current_context().with_resource(connected(scheduler))
    training = read_training(data, kind, reading, client)
    estimator = make_estimator(training, options)
    click.echo(training.summary)
    trainer = Trainer.of(training, client, metric, checkpoint, checkpoint_every)
    if prices == "auto":
        prices = [estimator.C * factor for factor in (0.01, 0.1, 1, 10)]
    is_interrupted = False
    try:
        trainer.train(estimator, prices if isinstance(prices, list) else [estimator.C], holdout)
    except KeyboardInterrupt:
        if trainer.best is None:
            click.echo("\nInterrupted before there was a model, so none is saved.", err=True)
            raise SystemExit(_INTERRUPTED) from None
        is_interrupted = True
    best = trainer.best
    with _ignoring_ctrl_c():
        best.recipe_ = training.recipe
        qm.save(best, out)
    click.echo(
        f"{best.status_} with C = {best.C:g} after round {best.n_iter_}: "
        f"{best.lower_bound_:.6g} <= optimum <= {best.objective_:.6g}"
    )
    click.echo(f"Saved {out}")
    if is_interrupted:
        trial = ", which was trained without the held-out samples" * trainer.is_trial
        resume = " The same command resumes from the checkpoint." * (checkpoint is not None)
        click.echo(f"Interrupted: saved the best model so far{trial}.{resume}", err=True)
        raise SystemExit(_INTERRUPTED)
    trainer.remove_trial_checkpoints()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """People press it twice, and the second press must not cost the model."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
