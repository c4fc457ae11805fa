"""A fit, round by round."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qpmaxsum.plot.style import BLUE, GREY, VERMILION, axes_or_new


def bounds(estimator: Any, ax: Axes | None = None) -> Axes:
    """A fitted estimator's two bounds after each round. The optimum lies between them."""
    history = estimator.history_
    rounds, upper, lower = history["round"], history["objective"], history["lower_bound"]
    ax = axes_or_new(ax)
    ax.fill_between(rounds, lower, upper, color=GREY, alpha=0.2, linewidth=0)
    ax.plot(rounds, upper, "v-", color=VERMILION, markersize=4, label="upper bound (primal)")
    ax.plot(rounds, lower, "^-", color=BLUE, markersize=4, label="lower bound (dual)")
    if estimator.objective_ > 0:
        ax.set_yscale("log", nonpositive="clip")
        ax.set_ylim(
            bottom=max(lower[lower > 0].min(), upper.min() / 1e3) / 2 if lower.any() else None
        )
    ax.set(xlabel="round", ylabel="objective")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
