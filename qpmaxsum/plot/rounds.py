"""A fit, round by round."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qpmaxsum.plot.style import BLUE, GREY, VERMILION, axes_or_new

if TYPE_CHECKING:
    from qpmaxsum.learning.certificate import Round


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


def multipliers(rounds: "Iterable[Round]", ax: Axes | None = None) -> Axes:
    """The share of its budget C that each example spends on rivals, in each of `svm.rounds(X, y)`.

    An example at zero has no influence on the weights. One at 1 may have a positive slack.
    """
    from qpmaxsum.duals.fit import spent

    if not np.iterable(rounds):
        raise TypeError(f"expected the rounds of svm.rounds(X, y), not a {type(rounds).__name__}")
    shares = {}
    for each in rounds:
        C = each.working_set.C
        shares[each.number] = spent(each.working_set) / np.where(C > 0, C, 1)
    if not shares:
        raise ValueError("there are no rounds: keep them with list(svm.rounds(X, y))")
    table = np.transpose(list(shares.values()))
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(
        list(shares), np.arange(len(table)), table, cmap="Blues", vmin=0, vmax=1, shading="nearest"
    )
    ax.figure.colorbar(mesh, ax=ax, label="share of C spent on rivals")
    ax.set(xlabel="round", ylabel="example", ylim=(len(table) - 0.5, -0.5))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    return ax
