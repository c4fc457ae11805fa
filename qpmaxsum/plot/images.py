"""Labelings of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from qpmaxsum.model.labels import as_label_array, encode, find_classes
from qpmaxsum.plot.style import axes_or_new, label_colours


def labeling(
    labels: ArrayLike, classes: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """An (H, W) labeling, one colour for each label. The same `classes` give the same colours."""
    grid = as_label_array(labels)
    if grid.ndim != 2:
        raise ValueError(f"labels must have shape (H, W), not {grid.shape}")
    known = find_classes(grid.ravel(), classes)
    codes = encode(grid.ravel(), known, np.array([0, grid.size])).reshape(grid.shape)
    ax = axes_or_new(ax)
    colours = label_colours(len(known))
    ax.imshow(codes, cmap=colours, vmin=-0.5, vmax=len(known) - 0.5, interpolation="nearest")
    ax.set(xticks=[], yticks=[])
    return ax
