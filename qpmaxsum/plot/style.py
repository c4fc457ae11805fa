"""What all pictures share."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap

# Okabe and Ito's colours, which colour-blind readers can tell apart.
SKY, BLACK, GREEN, ORANGE = "#56B4E9", "#000000", "#009E73", "#E69F00"
BLUE, VERMILION, YELLOW, PURPLE = "#0072B2", "#D55E00", "#F0E442", "#CC79A7"
GREY = "#999999"


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def row_of_axes(axes: Sequence[Axes] | None, count: int, size: tuple[float, float]) -> list[Axes]:
    """`size` is that of each new one."""
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(1, count, figsize=(count * size[0], size[1]), layout="constrained")[1]
    flat = np.ravel(np.array(axes, dtype=object)).tolist()
    if len(flat) != count:
        raise ValueError(f"this picture needs {count} axes, not {len(flat)}")
    return flat


def label_colours(n_labels: int) -> Colormap:
    colours = [SKY, BLACK, ORANGE, GREEN, YELLOW, BLUE, VERMILION, PURPLE]
    if n_labels <= len(colours):
        return ListedColormap(colours[:n_labels])
    return colormaps["viridis"].resampled(n_labels)


def as_text(label: object) -> str:
    """A user's label, kept from being read as mathematics."""
    return str(label).replace("$", r"\$")
