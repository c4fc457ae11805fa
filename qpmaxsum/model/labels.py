"""Users' labels, and the numbers 0 to K − 1 that stand for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import Array, IntArray, are_missing, keeping_mask, offsets, owner_of
from qpmaxsum.model.samples import Sample

_MISSING = "has a missing label (NaN, None, NA, NaT or masked)"


def as_label_array(labels: Any) -> Array:
    """An array that keeps each label as given. NumPy would turn numbers among strings to text."""
    array = np.asarray(labels)
    if array.dtype.kind == "U" and not isinstance(labels, np.ndarray):
        objects = np.asarray(labels, dtype=object)
        if not all(isinstance(label, str) for label in objects.flat):
            return objects
    return array


def read_row_labels(y: Any) -> Array:
    """The y of a table, with a label or a row of labels for each sample, and none missing.

    The caller checks its shape.
    """
    given = y.toarray() if sparse.issparse(y) else y
    labels = _with_masked_as_none(given)
    if labels.ndim in (1, 2) and (missing := are_missing(labels)).any():
        sample, *column = np.argwhere(missing)[0]
        place = f"sample {sample}: column {column[0]}" if column else f"sample {sample}: it"
        raise ValueError(f"{place} {_MISSING}")
    labels = np.asarray(given)
    # A data frame gives objects for text, and for columns of different types.
    is_frame_like = labels.dtype.hasobject and labels.ndim == 2
    return as_label_array(labels.tolist()) if is_frame_like else labels


def flatten_labels(y: Any, samples: Sequence[Sample]) -> Array:
    """All samples' labels in one vector, checked against the samples' shapes."""
    if y is None or len(y) != len(samples):
        count = "is None" if y is None else f"has {len(y)} labelings"
        raise ValueError(f"X has {len(samples)} samples but y {count}")
    arrays = []
    for index, (labels, sample) in enumerate(zip(y, samples, strict=True)):
        array = np.atleast_1d(_with_masked_as_none(labels))
        if array.shape not in (sample.shape, (sample.n_nodes,)):
            raise ValueError(
                f"sample {index}: its labels have shape {array.shape}, "
                f"but its nodes have shape {sample.shape}"
            )
        arrays.append(array.ravel())
    kinds = {array.dtype.kind for array in arrays}
    are_alike = len(kinds) == 1 or kinds <= set("biuf") or kinds <= set("US")
    flat = np.concatenate(arrays, dtype=None if are_alike else object)
    if (missing := are_missing(flat)).any():
        place = _place(offsets(list(map(len, arrays))), missing.argmax())
        raise ValueError(f"{place} {_MISSING}")
    return flat


def find_classes(flat: Array, labels: Any = None) -> Array:
    """The label set: `labels` in its own order, or else the sorted labels that occur."""
    if labels is None:
        try:
            return np.unique(flat)
        except TypeError:
            raise ValueError("the labels mix types that have no order: pass labels=") from None
    classes = _with_masked_as_none(
        labels if isinstance(labels, np.ndarray) else list(labels)
    ).copy()
    if classes.ndim != 1 or are_missing(classes).any():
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
    if (codes < 0).any():
        node = np.argmax(codes < 0)
        label = flat[node : node + 1].tolist()[0]
        raise ValueError(
            f"{_place(node_start, node)} has label {label!r}, which is not in labels={list(places)}"
        )
    return codes


def _with_masked_as_none(labels: Any) -> Array:
    array = keeping_mask(labels)
    if isinstance(array, np.ma.MaskedArray):
        return np.where(array.mask, np.array(None), array.data.astype(object))
    return as_label_array(labels) if array.dtype.kind == "U" else array


def _place(node_start: IntArray, node: int | np.integer) -> str:
    return "sample {}: node {}".format(*owner_of(node_start, node))
