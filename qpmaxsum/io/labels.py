"""Labels and categories that are read as text."""

import warnings
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np

from qpmaxsum._arrays import Array
from qpmaxsum._files import PathLike, quoted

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
    warn_of_twins(distinct, f"{path}", "labels")
    return np.array(labels)


def warn_of_twins(distinct: Iterable[str], place: str, noun: str) -> None:
    """Genotypes "Aa" and "AA" differ on purpose, and "Yes" and "yes" by a slip: the user knows."""
    first: dict[str, str] = {}
    for value in distinct:
        if (other := first.setdefault(loosely(value), value)) != value:
            warnings.warn(f"{place}: {other!r} and {value!r} count as two {noun}", stacklevel=3)
            return


def loosely(text: str) -> str:
    """Text without what typing varies: letter case, spacing, Unicode form and a final stop."""
    return " ".join(normalize("NFKC", text).casefold().split()).removesuffix(".")
