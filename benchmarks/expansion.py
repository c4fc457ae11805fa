"""Images with many labels, beside PyMaxflow's α-expansion. Our times include posing the problem."""

import warnings
from time import perf_counter

import numpy as np
from maxflow.fastmin import aexpansion_grid

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report, report_memory, timed
from qpmaxsum._arrays import Array

POTTS = -2 * (1 - np.eye(11))

warnings.simplefilter("ignore", qm.OpenGapWarning)


def potts_images() -> None:
    images, found = data.camvid_qualities("test")[0], {}

    def ours(oracle: str) -> None:
        found[oracle] = [qm.solve(qm.MaxSumProblem.grid(each, POTTS), oracle) for each in images]

    def theirs() -> None:
        found["peer"] = [aexpansion_grid(-each, -POTTS) for each in images]

    peer, *times = timed(theirs, lambda: ours("auto"), lambda: ours("expansion"), repeats=3)
    problems = [qm.MaxSumProblem.grid(each, POTTS) for each in images]
    values = np.array(list(map(qm.MaxSumProblem.quality, problems, found["peer"])))
    report(f"PyMaxflow: {peer}")
    for oracle, time, limit in zip(("auto", "expansion"), times, (3, 1), strict=True):
        gains = np.array([each.value for each in found[oracle]]) - values
        proved, ratio = sum(each.is_optimal for each in found[oracle]), time.median / peer.median
        report(f"{oracle}: {time}, ratio {ratio:.2f}, limit {limit}", ratio <= limit)
        report(
            f"{oracle}: {proved} proved; better on {(gains > 1e-6).sum()}, "
            f"worse on {(gains < -1e-6).sum()}",
            bool(proved >= 36 and gains.min() >= -1e-6) if oracle == "auto" else None,
        )


def stereo() -> None:
    """Middlebury's motorcycle (Scharstein and others) at half size, with 32 disparities."""
    from skimage.data import stereo_motorcycle
    from skimage.transform import downscale_local_mean

    left, right = (
        downscale_local_mean(each[:, :740], (2, 2, 1)) for each in stereo_motorcycle()[:2]
    )
    columns = np.arange(left.shape[1])
    costs = [np.abs(left - right[:, np.maximum(columns - d, 0)]).mean(axis=2) for d in range(32)]
    steps = np.abs(np.subtract.outer(np.arange(32), np.arange(32)))
    _in_the_peers_time(-np.minimum(np.dstack(costs), 20), -5.0 * np.minimum(steps, 4))


def megapixel() -> None:
    """A street scene, enlarged to 1200×900."""
    [qualities], _ = data.camvid_qualities("test", every=1000, scale=10)
    _in_the_peers_time(qualities, POTTS, memory_limit=1)


def _in_the_peers_time(qualities: Array, table: Array, memory_limit: float | None = None) -> None:
    def ours(oracle: str, seconds: float | None = None) -> tuple[qm.Solution, float]:
        started = perf_counter()
        found = qm.solve(qm.MaxSumProblem.grid(qualities, table), oracle, seconds)
        return found, perf_counter() - started

    for oracle in "auto", "expansion":
        qm.solve(qm.MaxSumProblem.grid(qualities[:100, :100], table), oracle)
    runs = {"auto": ours("auto"), "expansion": ours("expansion")}
    if memory_limit:
        # The peer has not run yet, so the peak is ours.
        report_memory(memory_limit)
    started = perf_counter()
    labels = aexpansion_grid(-qualities, -table)
    limit = perf_counter() - started
    value = qm.MaxSumProblem.grid(qualities, table).quality(labels)
    report(f"PyMaxflow: {value:.2f} in {limit:.1f} s")
    # A little of the time is left for posing the problem, and for the last step.
    runs["auto, limited to that time"] = ours("auto", 0.85 * limit)
    for name, (found, took) in runs.items():
        gap = 1 - found.upper_bound / found.value
        is_met = bool(found.value >= value and gap < 1e-3 and took <= limit)
        text = f"{name}: {found.value:.2f}, gap {gap:.1e}, in {took:.1f} s"
        report(text, None if name == "expansion" else is_met)


def full_tables() -> None:
    """Twenty training images. Pixels without a label count as a twelfth one."""
    images, masks = data.camvid_qualities("train", every=3)
    samples = [qm.Sample.grid(each) for each in images]
    with warnings.catch_warnings(action="ignore"):
        qm.MaxSumSVM(0.01, max_iter=3).fit(samples[:1], masks[:1])
        svm = qm.MaxSumSVM(0.01, time_limit=60).fit(samples, masks)
    last = svm.history_.iloc[-1]
    report(
        f"{svm.status_} after {svm.n_iter_} rounds and {last.seconds:.0f} s: "
        f"{svm.lower_bound_:.1f} to {svm.objective_:.1f}, a gap of {last.gap:.1%}"
    )
