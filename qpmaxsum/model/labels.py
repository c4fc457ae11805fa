"""Users' labels, and the numbers 0 to K − 1 that stand for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qpmaxsum._arrays import Array, IntArray, offsets, owner_of
from qpmaxsum.model.samples import Sample


def as_label_array(labels: Any) -> Array:
    """An array that keeps each label as given. NumPy would turn numbers among strings to text."""
    array = np.asarray(labels)
    if array.dtype.kind == "U" and not isinstance(labels, np.ndarray):
        objects = np.asarray(labels, dtype=object)
        if not all(isinstance(label, str) for label in objects.flat):
            return objects
    return array


def flatten_labels(y: Any, samples: Sequence[Sample]) -> Array:
    """All samples' labels in one vector, checked against the samples' shapes."""
    if y is None or len(y) != len(samples):
        count = "is None" if y is None else f"has {len(y)} labelings"
        raise ValueError(f"X has {len(samples)} samples but y {count}")
    arrays = []
    for index, (labels, sample) in enumerate(zip(y, samples, strict=True)):
        array = np.atleast_1d(as_label_array(labels))
        if array.shape not in (sample.shape, (sample.n_nodes,)):
            raise ValueError(
                f"sample {index}: its labels have shape {array.shape}, "
                f"but its nodes have shape {sample.shape}"
            )
        arrays.append(array.ravel())
    mixes_text_and_numbers = len({array.dtype.kind in "US" for array in arrays}) > 1
    flat = np.concatenate(arrays, dtype=object if mixes_text_and_numbers else None)
    for node in np.flatnonzero(_are_missing(flat)):
        place = _place(offsets(list(map(len, arrays))), node)
        raise ValueError(f"{place} has a missing label (NaN or None)")
    return flat


def find_classes(flat: Array, labels: Any = None) -> Array:
    """The label set: `labels` in its own order, or else the sorted labels that occur."""
    if labels is None:
        try:
            return np.unique(flat)
        except TypeError:
            raise ValueError("the labels mix types that have no order: pass labels=") from None
    classes = as_label_array(labels if isinstance(labels, np.ndarray) else list(labels)).copy()
    if classes.ndim != 1 or _are_missing(classes).any():
        raise ValueError("labels must be a flat list of numbers or strings")
    if len(set(classes.tolist())) < len(classes):
        raise ValueError(f"labels names a label twice: {classes.tolist()}")
    return classes


def label_names(classes: Any, n_labels: int) -> Array:
    """What to call the labels 0 to K − 1 of a max-sum problem."""
    names = find_classes(np.arange(n_labels), classes)
    if len(names) != n_labels:
        raise ValueError(f"there are {n_labels} labels, but classes names {len(names)}")
    return names


def encode(flat: Array, classes: Array, node_start: IntArray) -> IntArray:
    """Each label's place in `classes`."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    distinct, inverse = flat, np.arange(len(flat))
    if flat.dtype != object:
        distinct, inverse = np.unique(flat, return_inverse=True)
    codes = np.array([places.get(label, -1) for label in distinct.tolist()])[inverse]
    for node in np.flatnonzero(codes < 0):
        label = flat[node : node + 1].tolist()[0]
        raise ValueError(
            f"{_place(node_start, node)} has label {label!r}, which is not in labels={list(places)}"
        )
    return codes


def _are_missing(flat: Array) -> Array:
    if flat.dtype != object:
        return flat != flat
    import pandas as pd

    return pd.isna(flat)


def _place(node_start: IntArray, node: int | np.integer) -> str:
    return "sample {}: node {}".format(*owner_of(node_start, node))
