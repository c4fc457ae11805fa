"""Label sets on the full graph."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm
from benchmarks import crfsuite, data
from benchmarks.measure import report, report_memory, timed


def scene() -> None:
    photographs, svm = data.scene("train"), qm.MultilabelSVM(0.1, fit_intercept=False)
    [ours] = timed(lambda: svm.fit(*photographs))
    report(f"{svm.status_} in {ours}; test Hamming loss {1 - svm.score(*data.scene('test')):.3f}")
    crfsuite.report_in_yardsticks(ours, 1)


def wide_multilabel() -> None:
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(200, 4000)), random.random((200, 200)) < 0.1
    svm = qm.MultilabelSVM(time_limit=60)
    warnings.simplefilter("ignore", ConvergenceWarning)
    [ours] = timed(lambda: svm.fit(X, Y), repeats=1, warm_up=False)
    report(
        f"200 generated samples, 4,000 features, 200 labels: {svm.status_} after {ours} and "
        f"{svm.n_iter_} rounds, between {svm.lower_bound_:.4g} and {svm.objective_:.4g}"
    )
    report_memory(2.0)
