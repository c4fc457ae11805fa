"""Images: street scenes and generated ones with supermodular tables, and snakes."""

import warnings
from time import perf_counter
from unittest import mock

import numpy as np
from scipy.ndimage import gaussian_filter

import qpmaxsum as qm
from benchmarks import crfsuite, data, pymaxflow
from benchmarks.measure import Timing, report, report_bracket, report_memory, report_shares, timed
from qpmaxsum.model.parametrisation import Weights
from qpmaxsum.qp.stabilisation import Stabilisation


def classifier(C: float, **options: object) -> qm.MaxSumSVM:
    """A classifier whose loops are compiled already."""
    svm = qm.MaxSumSVM(C, constraint="supermodular", fit_intercept=False, **options)
    return svm.fit(*data.camvid("train", every=30))


def camvid_masters() -> None:
    for solver in "OSQP", "OSQP-WARM", "HIGHS", "HIGHS-WARM", "CLARABEL", "native":
        svm = classifier(0.01, solver=solver).fit(*data.camvid("train", every=3))
        report_bracket(svm, 644.699, 3)
        report_shares(svm)


def camvid_all() -> None:
    svm = classifier(0.1).fit(*data.camvid("train"))
    report_bracket(svm, 15760.00, 2)
    report_shares(svm)
    report(f"test error {1 - svm.score(*data.camvid('test')):.2%}")
    report_memory(1.5)


def camvid_against_cuts() -> None:
    for split in "train", "test":
        images, svm = data.camvid(split), classifier(0.1)
        queries, ours, peer = _plain_queries(*images), Timing([]), Timing([])
        for _ in range(3):
            started = perf_counter()
            svm.fit(*images)
            ours.seconds.append(perf_counter() - started)
            peer.seconds.append(_seconds_of_cuts(*images, queries))
        ratio = ours.median / peer.median
        report(
            f"{len(images[0])} {split} images: {ours} in {svm.n_iter_} rounds; PyMaxflow "
            f"{peer} for {len(queries)} rounds' cuts; ratio {ratio:.2f}, target 0.6",
            ratio <= 0.6,
        )


def _plain_queries(X: list[qm.Sample], y: list[np.ndarray]) -> list[Weights]:
    """Each round's weights in Algorithm 4 as published, which asks at the master's."""
    queries, svm = [], classifier(0.1, solver="CLARABEL")
    problem = svm.learning_problem(X, y)

    def at_the_masters(_: object, weights: np.ndarray) -> np.ndarray:
        queries.append(problem.model.expand(weights))
        return weights

    with mock.patch.object(Stabilisation, "query", at_the_masters):
        svm.fit(X, y)
    return queries


def _seconds_of_cuts(X: list[qm.Sample], y: list[np.ndarray], queries: list[Weights]) -> float:
    """PyMaxflow's time alone, without that of computing the qualities."""
    directions = [X[0].edges[column == 1] for column in X[0].edge_features.T]
    seconds = 0.0
    for weights in queries:
        for sample, truth in zip(X, y, strict=True):
            unary = sample.features @ weights.unary.T + (1 - np.eye(3))[truth.ravel()]
            started = perf_counter()
            pymaxflow.best_labels(unary, list(zip(directions, weights.tables, strict=True)))
            seconds += perf_counter() - started
    return seconds


def camvid_threads() -> None:
    images, fits = data.camvid("train"), [classifier(0.1, n_jobs=threads) for threads in (1, 2)]
    one, two = timed(*(lambda svm=svm: svm.fit(*images) for svm in fits), repeats=3, warm_up=False)
    same, gain = np.array_equal(*(svm.unary_coef_ for svm in fits)), one.median / two.median
    text = f"one thread {one}, two {two}: {gain:.2f} times as fast, target 1.6"
    report(f"{text}; {'the same' if same else 'OTHER'} weights", same and gain >= 1.6)


def paper_size() -> None:
    """Ten images of 213×320, whose four labels are bands of a smooth random field."""
    random = np.random.default_rng(0)
    fields = gaussian_filter(random.normal(size=(10, 213, 320)), (0, 25, 25))
    masks = np.digitize(fields, np.quantile(fields, [0.25, 0.5, 0.75]))
    colours = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    X = [
        qm.Sample.grid(colours[mask] + 1.07 * random.normal(size=(*mask.shape, 3)))
        for mask in masks
    ]
    alone = qm.MaxSumSVM(0.01, pairwise=None, tol=1e-2).fit(X, masks)
    svm = classifier(0.01, tol=1e-2).set_params(fit_intercept=True)
    [ours] = timed(lambda: svm.fit(X, masks), repeats=3, warm_up=False)
    errors = [1 - each.score(X, masks) for each in (alone, svm)]
    report(
        f"{svm.status_} in {svm.n_iter_} rounds; {errors[1]:.2%} wrong, multi-class {errors[0]:.1%}"
    )
    crfsuite.report_in_yardsticks(ours, 35)
    report_memory(2.0)


def snakes() -> None:
    """The fit is timed up to the first round whose model reaches the accuracy."""
    warnings.simplefilter("ignore")
    train, test = data.snakes("train"), data.snakes("test")
    svm = qm.MaxSumSVM(0.1, fit_intercept=False)
    for each in svm.rounds(*train):
        if each.gap < 0.8 and (accuracy := svm.score(*test)) >= 0.995:
            break
    svm.set_params(max_iter=each.number)
    [ours] = timed(lambda: svm.fit(*train), repeats=3, warm_up=False)
    report(
        f"{accuracy:.2%} right after {each.number} rounds, at a gap of {each.gap:.0%}",
        accuracy >= 0.995,
    )
    crfsuite.report_in_yardsticks(ours, 4)
