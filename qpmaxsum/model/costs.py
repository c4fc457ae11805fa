"""The cost of each wrong label, which the loss L sums over the nodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qpmaxsum._arrays import Array, FloatArray, IntArray


def cost_matrix(cost: Any, n_labels: int) -> FloatArray:
    """cost[true, predicted], checked. The default is Hamming's."""
    if cost is None:
        return 1 - np.eye(n_labels)
    matrix = np.array(cost, dtype=float)
    if matrix.shape != (n_labels, n_labels):
        raise ValueError(
            f"cost must have shape ({n_labels}, {n_labels}), one row and column for each label, "
            f"not {matrix.shape}"
        )
    for row, column in np.argwhere(~((matrix >= 0) & (matrix < np.inf))):
        raise ValueError(
            f"cost[{row}, {column}] is {matrix[row, column]}; costs must be finite and not negative"
        )
    for label in np.flatnonzero(matrix.diagonal()):
        raise ValueError(f"cost[{label}, {label}] must be zero: a right label costs nothing")
    return matrix


def balanced_weights(counts: IntArray) -> FloatArray:
    weights = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return np.where(counts > 0, weights, 1.0)


def class_weights(class_weight: Any, classes: Array, truth: IntArray) -> FloatArray:
    """A weight for each label. "balanced" gives each label that occurs the same total."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return balanced_weights(np.bincount(truth, minlength=len(classes)))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}")
    labels = classes.tolist()
    # A fold of a cross-validation may lack a label. A stray key matters only if one is unnamed.
    strays = [label for label in class_weight if label not in labels]
    if strays and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {strays}, but the labels are {labels}")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], dtype=float)
    for index in np.flatnonzero(~((weights >= 0) & (weights < np.inf))):
        raise ValueError(
            f"class_weight[{labels[index]!r}] is {weights[index]}; "
            "it must be finite and not negative"
        )
    return weights
