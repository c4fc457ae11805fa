"""The reports on a fit: their time beside the fit's own, and influence beside real refits."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report, timed
from qpmaxsum import duals

_ON_IMAGES: dict[str, Any] = {"C": 0.01, "constraint": "supermodular", "fit_intercept": False}
_ON_LETTERS: dict[str, Any] = {"C": 0.1}
_MOST_REFITS = 50

REPORTS: dict[str, Callable[[Any], object]] = {
    "active_rows": duals.active_rows,
    "active_rows, displayed": lambda svm: duals.active_rows(svm)._repr_html_(),
    "support": duals.support,
    "multipliers": duals.multipliers,
    "supermodularity": duals.supermodularity,
    "weights": duals.weights,
    "kkt": duals.kkt,
    "influence": duals.influence,
    "node_multipliers": lambda svm: duals.node_multipliers(svm, 0),
    "plot.node_multipliers": lambda svm: qm.plot.node_multipliers(svm, 0, Figure().subplots()),
    "plot.table": lambda svm: qm.plot.table(svm, 0, Figure().subplots()),
}


def report_times() -> None:
    _times("20 images", qm.MaxSumSVM(**_ON_IMAGES), data.camvid("train", every=3))
    _times("letters, fold 1", qm.MaxSumSVM(**_ON_LETTERS), data.letters({1}))


def _times(name: str, svm: qm.MaxSumSVM, samples: data.Labelled) -> None:
    """The reports are timed after the polish, which some of them would otherwise set off."""
    fit, polish = timed(lambda: svm.fit(*samples), lambda: duals.polish(svm), repeats=3)
    polished = duals.polish(svm)
    report(
        f"{name}: fit {fit} in {svm.n_iter_} rounds; polish {polish}, "
        f"{polish.median / fit.median:.1f} times that, in {polished.n_iter_ - svm.n_iter_} more, "
        f"to a gap of {polished.history_['gap'].iloc[-1]:.1g}"
    )
    for title, work in REPORTS.items():
        [timing] = timed(lambda work=work: work(svm), repeats=3)  # type: ignore[misc]
        report(f"  {title}: {timing}", timing.median <= fit.median)


def influence() -> None:
    """The estimate's two constants were chosen on the first set and on another draw of words."""
    _against_refits("train images", qm.MaxSumSVM(**_ON_IMAGES), data.camvid("train", every=3))
    _against_refits("test images", qm.MaxSumSVM(**_ON_IMAGES), data.camvid("test", every=2))
    _against_refits("letters, fold 1", qm.MaxSumSVM(**_ON_LETTERS), data.letters({1}))


def _against_refits(name: str, svm: qm.MaxSumSVM, samples: data.Labelled) -> None:
    """A refit gives one example the weight 0, and starts from the optimum with all."""
    table, whole = duals.influence(svm.fit(*samples)), duals.polish(svm)
    chosen, moves, drops = np.random.default_rng(1).permutation(len(table))[:_MOST_REFITS], [], []
    for example in chosen:
        refit = copy.copy(whole).set_params(warm_start=True, tol=3e-6)
        refit.fit(*samples, sample_weight=np.arange(len(table)) != example)
        moves.append(np.linalg.norm(_flat(refit) - _flat(whole)))
        drops.append(whole.objective_ - refit.objective_)
    own = table.loc[chosen]
    report(
        f"{name}, {len(chosen)} refits of {len(table)} examples: Spearman's correlation "
        f"{spearmanr(own['influence'], moves)[0]:.2f} with the change of the weights "
        f"({spearmanr(own['contribution'], moves)[0]:.2f} for the contribution alone), "
        f"{spearmanr(own['drop'], drops)[0]:.2f} with that of the optimum"
    )


def _flat(svm: qm.MaxSumSVM) -> Any:
    return np.concatenate([svm.unary_coef_, svm.intercept_, svm.pairwise_coef_], axis=None)
