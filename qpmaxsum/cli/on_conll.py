"""`predict` and `evaluate` on CoNLL files."""

from pathlib import Path
from typing import Any

import numpy as np

from qpmaxsum._checks import refuse_options
from qpmaxsum.cli import confidence
from qpmaxsum.cli.job import Confusion, Options, deliver
from qpmaxsum.io.conll import Corpus
from qpmaxsum.io.training_data import counted
from qpmaxsum.io.word_recipe import WordRecipe


def predict(
    estimator: Any, data: Path, out: Path | None, options: Options, client: Any = None
) -> None:
    refuse_options(options, ("k_best", "margins"), "CoNLL")
    recipe, corpus = estimator.recipe_, estimator.recipe_._read(data, estimator.classes_)
    word, label = recipe.word, recipe.label
    if corpus.n_columns == 1:
        word, label = 1, 2
    elif not (label == recipe.n_columns == corpus.n_columns + 1):
        _check_columns(corpus, recipe)
    answers = list(
        confidence.of_samples(estimator, recipe.samples(corpus.column(word)), options, client)
    )
    tags = [columns.pop("predicted") for columns in answers]
    comments = [
        [
            f"{name} = {cells[0] if name.startswith('shortfall') else ' '.join(cells)}"
            for name, cells in columns.items()
        ]
        for columns in answers
    ]
    deliver(corpus._retagged(label - 1, tags, comments), out)


def confusion(estimator: Any, data: Path, options: Options) -> Confusion:
    refuse_options(options, (), "CoNLL")
    recipe, corpus = estimator.recipe_, estimator.recipe_._read(data, estimator.classes_)
    _check_columns(corpus, recipe)
    truth = [tag for tags in corpus._tags(recipe.label - 1) for tag in tags]
    predicted = np.concatenate(estimator.predict(recipe.samples(corpus.column(recipe.word))))
    return Confusion(zip(truth, predicted.tolist(), strict=True))


def _check_columns(corpus: Corpus, recipe: WordRecipe) -> None:
    if corpus.n_columns != recipe.n_columns:
        raise ValueError(
            f"{corpus.path} has {counted(corpus.n_columns, 'column')}, "
            f"but the model was trained on {recipe.n_columns}"
        )
