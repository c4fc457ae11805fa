"""Labels that are read as text."""

import warnings
from collections.abc import Sequence

import numpy as np

from qpmaxsum._arrays import Array
from qpmaxsum.io.files import PathLike, quoted

MAX_LABELS = 1000
MAX_LABEL_LENGTH = 500


def check_labels(labels: Sequence[str], path: PathLike) -> Array:
    """The labels as an array, in which each takes the room of the longest."""
    distinct = sorted(set(labels))
    if len(distinct) > MAX_LABELS:
        raise ValueError(
            f"{path} has {len(distinct):,} labels, and the limit is {MAX_LABELS:,}: "
            "is the label column the right one?"
        )
    if len(longest := max(distinct, key=len)) > MAX_LABEL_LENGTH:
        raise ValueError(
            f"{path}: the label {quoted(longest)} passes the limit of {MAX_LABEL_LENGTH} characters"
        )
    first: dict[str, str] = {}
    for label in distinct:
        if (other := first.setdefault(label.casefold(), label)) != label:
            warnings.warn(f"{path}: {other!r} and {label!r} count as two labels", stacklevel=2)
            break
    return np.array(labels)
