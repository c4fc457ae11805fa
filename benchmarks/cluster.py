"""Bytes and time per round on a local cluster, as the data grow tenfold.

Times are processor seconds, so they do not depend on how many cores the processes share.
"""

import logging
import pickle
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report
from qpmaxsum.cluster import calls

WORKERS, PARTITIONS = 2, 6
# The first rounds load compiled code, and have few rows.
SKIPPED_ROUNDS, ROUNDS = 5, 15
ESTIMATED_WORKERS, ESTIMATED_EXAMPLES = 100, 1_000_000


def cluster() -> None:
    words, images = data.letters(set(range(10))), data.camvid("train")
    local = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )
    with local, Client(local) as client:
        for name, (X, y), options in (
            ("words", words, {"C": 0.1, "fit_intercept": False}),
            ("images", (images[0][:60], images[1][:60]), {"C": 0.01, "constraint": "supermodular"}),
        ):
            for algorithm in "cutting_plane", "one_slack":
                svm = qm.MaxSumSVM(algorithm=algorithm, solver="native", tol=1e-9, **options)
                sizes = len(X) // 10, len(X) // 10 * 10
                small, large = (_per_round(client, svm, X[:n], y[:n]) for n in sizes)
                for size, cost in zip(sizes, (small, large), strict=True):
                    report(f"{size:,} {name}, {algorithm}: {_described(cost)}")
                _estimate(large, sizes[1], algorithm == "one_slack")


def _per_round(client: Client, svm: Any, X: list, y: list) -> dict[str, float]:
    rounds = svm.rounds(qm.cluster.Data.split(client, X, y, n_partitions=PARTITIONS))
    list(islice(rounds, SKIPPED_ROUNDS))
    before = _clocks(client)
    with _counting_bytes() as sizes:
        count = sum(1 for _ in islice(rounds, ROUNDS))
    totals = {**sizes, **{name: now - before[name] for name, now in _clocks(client).items()}}
    return {name: total / count for name, total in totals.items()}


def _clocks(client: Client) -> dict[str, float]:
    """The scheduler and the client's connections run in this process, beside the driver."""
    return {
        "workers": sum(client.run(time.process_time).values()),
        "master": time.thread_time(),
        "dask": time.process_time() - time.thread_time(),
    }


@contextmanager
def _counting_bytes() -> Iterator[Counter[str]]:
    """The pickled sizes of what the driver sends and gets, without dask's own messages."""
    sizes: Counter[str] = Counter()
    ship, gather = calls.ship, calls.gather

    def counted(direction: str, value: Any) -> Any:
        sizes[direction] += len(pickle.dumps(value))
        return value

    with (
        patch.object(calls, "ship", lambda client, value: ship(client, counted("out", value))),
        patch.object(calls, "gather", lambda *arguments: counted("back", gather(*arguments))),
    ):
        yield sizes


def _described(cost: dict[str, float]) -> str:
    times = ", ".join(f"{name} {1e3 * cost[name]:.0f} ms" for name in ("master", "workers", "dask"))
    return f"{cost['out'] / 1e3:.1f} kB out, {cost['back'] / 1e3:.1f} kB back; {times}"


def _estimate(cost: dict[str, float], n_examples: int, by_partition: bool) -> None:
    """Costs grow in proportion to the examples or, where they are summed, to the partitions."""
    by_examples, by_partitions = ESTIMATED_EXAMPLES / n_examples, ESTIMATED_WORKERS / PARTITIONS
    growth = by_partitions if by_partition else by_examples
    master = cost["master"] * growth + cost["dask"] * by_partitions
    workers = cost["workers"] * by_examples
    report(
        f"  estimate for {ESTIMATED_EXAMPLES:,} examples on {ESTIMATED_WORKERS} workers: "
        f"{cost['back'] * growth / 1e6:.3g} MB back, master and dask {master:.3g} s, "
        f"each worker {workers / ESTIMATED_WORKERS:.3g} s; "
        f"equal at {np.round(workers / master):,.0f} workers"
    )
