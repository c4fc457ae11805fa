"""Handwritten words."""

import qpmaxsum as qm
from benchmarks import crfsuite, data
from benchmarks.measure import report, report_bracket, report_memory, timed

OTHER_FOLDS = set(range(10)) - {1}


def letters() -> None:
    words, svm = data.letters({1}), qm.MaxSumSVM(0.1, fit_intercept=False)
    ours, peer = timed(lambda: svm.fit(*words), crfsuite.letters_training(words))
    report_bracket(svm, 246.174, 3)
    report(f"{svm.score(*data.letters(OTHER_FOLDS)):.1%} right on the other folds")
    ratio = ours.median / peer.median
    report(f"{ours}; CRFsuite {peer}; ratio {ratio:.2f}, limit 1", ratio <= 1)


def letters_nine_folds() -> None:
    words, svm = data.letters(OTHER_FOLDS), qm.MaxSumSVM(0.1, fit_intercept=False)
    svm.fit(*data.letters({1}))
    [ours] = timed(lambda: svm.fit(*words), repeats=1, warm_up=False)
    report_bracket(svm, 1903.45, 2)
    report(f"{ours}; {svm.score(*data.letters({1})):.1%} right on fold 1")
    report_memory(1.0)
