"""Street scenes, with supermodular tables."""

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report, report_bracket, report_memory, report_shares


def classifier(C: float, **options: object) -> qm.MaxSumSVM:
    """A classifier whose loops are compiled already."""
    svm = qm.MaxSumSVM(C, constraint="supermodular", fit_intercept=False, **options)
    return svm.fit(*data.camvid("train", every=30))


def camvid_masters() -> None:
    for solver in "OSQP", "HIGHS", "CLARABEL", "native":
        svm = classifier(0.01, solver=solver).fit(*data.camvid("train", every=3))
        report_bracket(svm, 644.699, 3)
        report_shares(svm)


def camvid_all() -> None:
    svm = classifier(0.1).fit(*data.camvid("train"))
    report_bracket(svm, 15760.00, 2)
    report_shares(svm)
    report(f"test error {1 - svm.score(*data.camvid('test')):.2%}")
    report_memory(1.5)
