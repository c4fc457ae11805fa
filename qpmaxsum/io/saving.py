"""Fitted estimators in files. docs/saving.md describes the format."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qpmaxsum.estimators.crf import MaxSumCRF
from qpmaxsum.estimators.multiclass import MulticlassSVM
from qpmaxsum.estimators.multilabel import MultilabelSVM
from qpmaxsum.estimators.online import MaxSumOnline
from qpmaxsum.estimators.perceptron import MaxSumPerceptron
from qpmaxsum.estimators.svm import MaxSumSVM
from qpmaxsum.io.archive import NewerFileError, read_archive, write_archive
from qpmaxsum.io.files import PathLike
from qpmaxsum.io.image_recipe import ImageRecipe
from qpmaxsum.io.masks import MaskStyle
from qpmaxsum.io.table_recipe import Columns, TableRecipe
from qpmaxsum.io.word_recipe import WordRecipe
from qpmaxsum.model.kernels import Kernel
from qpmaxsum.model.parametrisation import Parametrisation, Weights

# Files hold the names in these three lists, so add to them but never rename.
ESTIMATORS: dict[str, type] = {
    estimator.__name__: estimator
    for estimator in (
        MaxSumCRF,
        MaxSumOnline,
        MaxSumPerceptron,
        MaxSumSVM,
        MulticlassSVM,
        MultilabelSVM,
    )
}
# Whichever of these an estimator has are stored.
FITTED = (
    "_model",
    "_weights",
    "_has_intercept",
    "_history",
    "classes_",
    "n_features_in_",
    "feature_names_in_",
    "edge_feature_names_in_",
    "edges_",
    "objective_",
    "lower_bound_",
    "status_",
    "n_iter_",
    "n_updates_",
    "solver_",
    "recipe_",
    "_kernel",
    "support_vectors_",
    "dual_coef_",
    "_state",
    "_is_joint",
)
# The dataclasses that options and fitted attributes may hold. A new field needs a default.
RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (
        Parametrisation,
        Weights,
        Kernel,
        ImageRecipe,
        MaskStyle,
        WordRecipe,
        TableRecipe,
        Columns,
    )
}


def save(estimator: Any, path: PathLike) -> None:
    """Write a fitted estimator's options, weights, labels and certificate to one file.

    The file holds no pickle and no training data, so `working_set_` is not in it. It replaces
    an existing file only once it is complete.
    """
    write_archive(path, "model", describe(estimator), RECORDS)


def load(path: PathLike) -> Any:
    """The estimator that `save` or `qpmaxsum fit` wrote. Loading runs no code from the file.

    Raises:
        ValueError: If the file is cut off, damaged, no model, or from a newer version.
    """
    return rebuild(read_archive(path, "model", RECORDS), path)


def describe(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if type(estimator) not in ESTIMATORS.values():
        raise TypeError(f"save takes one of {', '.join(ESTIMATORS)} first, not a {name}")
    check_is_fitted(estimator)
    if callable(getattr(estimator, "kernel", None)):
        raise ValueError(
            "a callable kernel is code, which a model file cannot hold: name a kernel, or pickle"
        )
    # What an estimator leaves out of a pickle stays out of its file.
    state = estimator.__getstate__()
    return {
        "estimator": name,
        "options": {option: state[option] for option in estimator.get_params(deep=False)},
        "fitted": {attribute: state[attribute] for attribute in FITTED if attribute in state},
    }


def rebuild(content: dict[str, Any], path: PathLike) -> Any:
    try:
        name, options, fitted = content["estimator"], content["options"], content["fitted"]
        if name not in ESTIMATORS:
            raise NewerFileError(path, f"it holds a {name}")
        estimator = ESTIMATORS[name]()
        for unknown in (options.keys() - estimator.get_params()) | (fitted.keys() - FITTED):
            raise NewerFileError(path, f"its {name} has {unknown!r}")
        # No data have this fingerprint, so a warm start takes the weights and looks for no rows.
        vars(estimator).update(options, **fitted, _fingerprint="")
        is_sound = _is_consistent(estimator)
    except (KeyError, TypeError, AttributeError):
        is_sound = False
    if not is_sound:
        raise ValueError(f"{path} is damaged: its weights, labels and sizes do not agree")
    return estimator


def _is_consistent(estimator: Any) -> bool:
    """Compiled loops trust these sizes."""
    model, unary, tables = estimator._model, estimator._weights.unary, estimator._weights.tables
    edges = getattr(estimator, "edges_", None)
    if edges is not None and not (
        edges.shape == (model.n_edge_features, 2)
        and edges.dtype == np.int64
        and ((edges >= 0) & (edges < model.nodes_per_row)).all()
    ):
        return False
    state = getattr(estimator, "_state", None)
    if state is not None and [part.shape for part in state] != [(model.size,)] * 2 + [(1,)]:
        return False
    if hasattr(estimator, "_kernel") and model.n_features != len(estimator.dual_coef_) + 1:
        return False
    return (
        unary.shape == (model.outputs, model.n_features)
        and tables.shape == (model.n_edge_features, model.n_labels, model.n_labels)
        and len(estimator.classes_) == model.n_labels > 0
        and all(part.dtype == float and np.isfinite(part).all() for part in (unary, tables))
    )
