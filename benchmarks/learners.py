"""The structured SVM family on letters, fold 1."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm
from benchmarks import crfsuite, data
from benchmarks.measure import report, report_bracket, timed
from benchmarks.sequences import OTHER_FOLDS
from qpmaxsum.learners.catalogue import LEARNERS

CRF_OPTIMUM = 1451.6375


def crf() -> None:
    words, ours = data.letters({1}), qm.MaxSumCRF(0.5, fit_intercept=False, tol=1e-4)
    same_weights = {"feature.possible_states": 1, "feature.possible_transitions": 1}
    iterations = crfsuite.letters_training(words, **same_weights)().logparser.iterations
    needed = next(each["num"] for each in iterations if each["loss"] / 2 <= CRF_OPTIMUM * 1.0001)
    peer = crfsuite.letters_training(words, max_iterations=needed, **same_weights)
    own, other = timed(lambda: ours.fit(*words), peer)
    report(
        f"{ours.status_}: {ours.lower_bound_:.2f} <= {CRF_OPTIMUM:.2f} <= {ours.objective_:.2f}",
        ours.lower_bound_ <= CRF_OPTIMUM <= ours.objective_ <= CRF_OPTIMUM * 1.0001,
    )
    ratio = own.median / other.median
    report(f"{own}; CRFsuite to 1e-4 {other}; ratio {ratio:.2f}, limit 1", ratio <= 1)


def frank_wolfe() -> None:
    words = data.letters({1})
    svm = qm.MaxSumSVM(0.1, algorithm="frank_wolfe", fit_intercept=False, tol=1e-2)
    own, peer = timed(lambda: svm.fit(*words), crfsuite.letters_training(words), repeats=3)
    report_bracket(svm, 246.174, 3)
    ratio = own.median / peer.median
    report(f"{own}; CRFsuite {peer}; ratio {ratio:.2f}, limit 3", ratio <= 3)


def cubic_kernel() -> None:
    """8·cos³ of the pixels. C is chosen on every fourth word of fold 1, trained on the others."""

    def unit_length(folds: set[int]) -> data.Labelled:
        X, y = data.letters(folds)
        pixels = (sample.features.astype(float) for sample in X)
        return [qm.Sample.chain(x / np.linalg.norm(x, axis=1, keepdims=True)) for x in pixels], y

    (X, y), test = unit_length({1}), unit_length(OTHER_FOLDS)
    inner = [[part for j, part in enumerate(parts) if j % 4] for parts in (X, y)]
    for name, pairwise in ("structured", "full"), ("multi-class", None):
        kernel = {"kernel": "polynomial", "degree": 3, "gamma": 2.0, "coef0": 0.0}
        svm = qm.MaxSumSVM(pairwise=pairwise, fit_intercept=False, tol=1e-2, **kernel)
        scores = {
            C: svm.set_params(C=C).fit(*inner).score(X[::4], y[::4]) for C in (0.03, 0.1, 0.3, 1)
        }
        svm.set_params(C=max(scores, key=scores.__getitem__))
        [own] = timed(partial(svm.fit, X, y), repeats=1, warm_up=False)
        error = 1 - svm.score(*test)
        report(
            f"{name}: C = {svm.C}, {svm.status_} in {own}, {error:.1%} wrong",
            error <= 0.12 if pairwise else None,
        )


def every_learner() -> None:
    """Each gets 20 s. Online learners have no objective of their own."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    words, test = data.letters({1}), data.letters(OTHER_FOLDS)
    limits = {"fit_intercept": False, "time_limit": 20}
    svm, online = (
        partial(qm.MaxSumSVM, 0.1, **limits),
        partial(qm.MaxSumOnline, fit_intercept=False),
    )
    learners = {name: svm(algorithm=name) for name in LEARNERS}
    learners |= {"slack rescaling": svm(rescaling="slack"), "L1": svm(penalty="l1")}
    learners |= {
        f"CRF, {loss}": qm.MaxSumCRF(0.5, loss=loss, **limits)
        for loss in ("log", "softmax_margin", "risk", "joint")
    }
    learners |= {
        f"online, {update}": online(update) for update in ("perceptron", "passive_aggressive")
    }
    learners["online, mira without the cost"] = online("mira", cost_augmented=False)
    for loss in "perceptron", "hinge", "log":
        learners[f"online, coordinate ascent, {loss}"] = online("dual_coordinate_ascent", loss=loss)
    learners["MaxSumPerceptron, averaged"] = qm.MaxSumPerceptron(average=True, **limits)
    for name, learner in learners.items():
        try:
            learner.fit(words[0][:2], words[1][:2])
            [own] = timed(partial(learner.fit, *words), repeats=1, warm_up=False)
        except ValueError as error:
            report(f"{name} | cannot run: {error}")
            continue
        bounds = ""
        if hasattr(learner, "objective_"):
            bounds = f"{learner.status_} | {learner.lower_bound_:.2f} | {learner.objective_:.2f}"
        report(f"{name} | {bounds or '| |'} | {learner.score(*test):.1%} | {own}")
