"""A max-sum problem, drawn as in the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyBboxPatch
from numpy.typing import ArrayLike

from qpmaxsum._arrays import FloatArray, owners, ranks, segment_maxima
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import magnitudes
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.model.labels import label_names
from qpmaxsum.plot.style import BLACK, BLUE, GREY, as_text, axes_or_new, row_of_axes

MAX_QUALITIES = 2000
# With more pairs than this, their numbers would hide the lines.
_MOST_NUMBERED_PAIRS = 40
# Relative to the largest quality. An LP's potentials tie only so exactly.
_TIE = 1e-7
# In units of the distance between a node's labels.
_RADIUS, _SPACING = 0.36, 3.2


def problem(
    problem: MaxSumProblem,
    classes: Sequence[Any] | None = None,
    positions: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A box for each node, a circle for each label and a line for each pair, with their qualities.

    Maximal labels and pairs are bold and blue. Forbidden pairs are left out. The problem is
    trivial if bold lines join one bold circle of each box.

    Args:
        problem: A small problem.
        classes: The labels' names.
        positions: Each node's (x, y), about 1 apart. By default a chain lies in a row, and any
            other graph on a circle.
        ax: Where to draw.
    """
    centres, graphs, theta = _centres(problem, positions), problem._graphs, problem.theta
    counts, start = problem.label_counts, polytope.factor_start(graphs)
    names, node = label_names(classes, counts.max()), owners(graphs.label_start)
    label = ranks(graphs.label_start)
    points = centres[node] + np.outer((counts[node] - 1) / 2 - label, [0, 1])
    tie = _TIE * magnitudes(theta).max()
    maximal = (theta >= segment_maxima(theta, start)[owners(start)] - tie) & (theta > -np.inf)
    numbers = [
        f"{value:.3g}".replace("-", "−").replace("inf", "∞")
        for value in np.where(abs(theta) <= tie, 0, theta)
    ]

    ax = axes_or_new(ax, _size(problem, centres))
    for t, ((x, y), count) in enumerate(zip(centres, counts, strict=True)):
        corner, outline = (x - 0.35, y - count / 2 + 0.15), "round,pad=0.15"
        ax.add_patch(FancyBboxPatch(corner, 0.7, count - 0.3, outline, fc="#F2F2F2", ec=GREY))
        ax.text(
            x,
            y + count / 2 + 0.1,
            f"node {t}",
            ha="center",
            va="bottom",
            fontsize=9,
            bbox=_CLEAR,
            zorder=4,
        )
    first, second = polytope.pair_ends(graphs)
    for entry, (a, b) in enumerate(zip(first, second, strict=True), start=len(points)):
        if theta[entry] > -np.inf:
            number = numbers[entry] if len(first) <= _MOST_NUMBERED_PAIRS else ""
            _pair(ax, points[a], points[b], number, maximal[entry], label[a] == label[b])
    for (x, y), number, is_maximal in zip(points, numbers, maximal, strict=False):
        face, ink = (BLUE, "white") if is_maximal else ("white", BLACK)
        ax.add_patch(Circle((x, y), _RADIUS, fc=face, ec=BLUE if is_maximal else GREY, zorder=5))
        ax.text(x, y, number, color=ink, ha="center", va="center", fontsize=8, zorder=6)
    for (x, y), own in zip(points[node == 0], names, strict=False):
        ax.text(x - 0.65, y, as_text(own), ha="right", va="center", fontsize=9)
    ax.update_datalim([points.min(axis=0) - [1.2, 0.6], points.max(axis=0) + 1])
    ax.autoscale_view()
    ax.set(aspect="equal", title=f"height {problem.height():.6g}")
    ax.set_axis_off()
    return ax


_draw = problem
_CLEAR = {"fc": "white", "ec": "none", "pad": 0.8, "alpha": 0.9}


def transformation(
    problem: MaxSumProblem,
    potentials: ArrayLike,
    classes: Sequence[Any] | None = None,
    positions: ArrayLike | None = None,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """A problem before and after `problem.transform(potentials)`, each drawn by `plot.problem`."""
    size = _size(problem, _centres(problem, positions))
    stages = {"before": problem, "after": problem.transform(potentials)}
    both = row_of_axes(axes, 2, size)
    for ax, (stage, drawn) in zip(both, stages.items(), strict=True):
        _draw(drawn, classes, positions, ax)
        ax.set_title(f"{stage}: {ax.get_title()}")
    return both


def _pair(ax: Axes, a: FloatArray, b: FloatArray, number: str, bold: bool, level: bool) -> None:
    colour, width = (BLUE, 2.5) if bold else (GREY, 0.8)
    ax.plot(*np.transpose([a, b]), color=colour, linewidth=width, zorder=2 + bold)
    if number:
        # Lines that cross do so near the middle, so their numbers stand off it.
        x, y = a + (0.5 if level else 0.3) * (b - a)
        ink = BLUE if bold else BLACK
        ax.text(
            x, y, number, color=ink, ha="center", va="center", fontsize=8, bbox=_CLEAR, zorder=4
        )


def _centres(problem: MaxSumProblem, positions: ArrayLike | None) -> FloatArray:
    if not isinstance(problem, MaxSumProblem):
        raise TypeError(f"expected a MaxSumProblem, not a {type(problem).__name__}")
    size, count = polytope.factor_start(problem._graphs)[-1], problem.n_nodes
    if size > MAX_QUALITIES:
        raise ValueError(
            f"the problem has {size:,} labels and pairs, and a picture holds {MAX_QUALITIES:,}"
        )
    spacing = _SPACING + problem.label_counts.max()
    if positions is not None:
        given = np.asarray(positions, dtype=float)
        if given.shape != (count, 2) or not np.isfinite(given).all():
            raise ValueError(f"positions must be a finite ({count}, 2) array, not {given.shape}")
        return spacing * given
    if (np.abs(np.diff(problem.edges)) == 1).all():
        return np.outer(np.arange(count), [_SPACING, 0])
    angles = np.pi * (2 * np.arange(count) + 1) / count
    return (
        spacing / (2 * np.sin(np.pi / count)) * -np.column_stack([np.sin(angles), np.cos(angles)])
    )


def _size(problem: MaxSumProblem, centres: FloatArray) -> tuple[float, float]:
    width, height = 0.55 * (
        np.ptp(centres, axis=0) + np.array([2.6, problem.label_counts.max() + 1.5])
    )
    return min(width, 20), min(height, 20)
