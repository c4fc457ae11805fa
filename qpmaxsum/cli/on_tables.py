"""`fit`, `predict` and `evaluate` on CSV and TSV."""

from pathlib import Path
from typing import Any

import numpy as np

from qpmaxsum._files import format_suffix
from qpmaxsum.cli import confidence
from qpmaxsum.cli.common import refuse_options
from qpmaxsum.cli.job import Confusion, Options, TrainingData, counted, deliver, listed
from qpmaxsum.io.table_recipe import TableRecipe
from qpmaxsum.io.tables import SEPARATOR_BY_SUFFIX

# Past this many rows the default C falls from 1: more would only slow the fit.
_PRICE_OF_ALL_ROWS = 10_000
_READING = ("label", "sequence", "edges", "id", "categorical", "ignore", "decimal")


def read_training(data: Path, options: Options, client: Any = None) -> TrainingData:
    refuse_options(options, _READING, "a table")
    given = {name: options[name] for name in _READING if options[name] is not None}
    recipe, X, y = TableRecipe.learn(data, **given)
    labels = np.concatenate(y) if isinstance(y, list) else y
    kind = "sequence" if recipe.edges is None else "graph"
    categories = [f"{name} ({len(values):,})" for name, values in recipe.nodes.categories.items()]
    summary = [
        counted(len(labels), "row") + f" in {counted(len(y), kind)}" * isinstance(y, list),
        listed("numeric column", recipe.nodes.numeric),
        listed("categorical column", categories),
        listed("label", classes := np.unique(labels).tolist()),
    ]
    price = min(1.0, float(f"{_PRICE_OF_ALL_ROWS / len(labels):.1g}"))
    return TrainingData(recipe, X, y, {"C": price, "labels": classes}, "\n".join(summary))


def predict(
    estimator: Any, data: Path, out: Path | None, options: Options, client: Any = None
) -> None:
    refuse_options(options, ("edges", "decimal", "k_best", "margins"), "a table")
    table = estimator.recipe_._read(data)
    X, groups = estimator.recipe_._samples(table, options["edges"], options["decimal"])
    if groups is None:
        columns = confidence.of_rows(estimator, X, options, client)
    else:
        columns = {}
        for rows, answer in zip(
            groups, confidence.of_samples(estimator, X, options, client), strict=True
        ):
            for name, cells in answer.items():
                if name not in columns:
                    columns[name] = [""] * len(table)
                for row, cell in zip(rows.tolist(), cells, strict=True):
                    columns[name][row] = cell
    separator = table.separator
    # One column shows no separator, and a tab would not suit the name .csv.
    if len(table.header) == 1 and separator == "\t":
        separator = SEPARATOR_BY_SUFFIX.get(format_suffix(data), separator)
    if out is not None and format_suffix(out) != format_suffix(data):
        separator = SEPARATOR_BY_SUFFIX.get(format_suffix(out), separator)
    decimal = estimator.recipe_.nodes.decimal_of(table, options["decimal"])
    if (decimal or ("," if table.separator == ";" else ".")) == ",":
        for name in (name for name in columns if not name.startswith("predicted")):
            columns[name] = [cell.replace(".", ",") for cell in columns[name]]
    deliver(table._extended(columns, separator), out)


def confusion(estimator: Any, data: Path, options: Options) -> Confusion:
    refuse_options(options, ("edges", "decimal"), "a table")
    recipe = estimator.recipe_
    table = recipe._read(data)
    truth = table._filled(recipe.label)
    X, groups = recipe._samples(table, options["edges"], options["decimal"])
    predicted = estimator.predict(X)
    if groups is not None:
        predicted = np.concatenate(predicted)[np.concatenate(groups).argsort()]
    return Confusion(zip(truth, predicted.tolist(), strict=True))
