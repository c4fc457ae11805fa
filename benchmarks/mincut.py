"""One cut on a 300×300 grid, from arrays to labels."""

from functools import partial

import numpy as np

import qpmaxsum as qm
from benchmarks import pymaxflow
from benchmarks.measure import report, timed
from qpmaxsum._arrays import Array


def _solve(unary: Array, edges: Array, table: Array) -> qm.Solution:
    return qm.solve(qm.MaxSumProblem(unary, edges, table), "mincut")


def mincut() -> None:
    edges = qm.Sample.grid(np.zeros((300, 300))).edges
    for n_labels in 2, 4, 8:
        unary = np.random.default_rng(0).normal(size=(300 * 300, n_labels))
        steps = np.subtract.outer(np.arange(n_labels), np.arange(n_labels))
        for name, table in ("linear", -0.5 * np.abs(steps)), ("quadratic", -0.2 * steps**2):
            solve = partial(_solve, unary, edges, table)
            peer_solve = partial(pymaxflow.best_labels, unary, [(edges, table)])
            ours, peer = timed(solve, peer_solve)
            value = qm.MaxSumProblem(unary, edges, table).quality(peer_solve())
            same, ratio = bool(np.isclose(solve().value, value, 1e-10)), ours.median / peer.median
            report(
                f"K = {n_labels}, {name} table: {'same' if same else 'ANOTHER'} value; {ours}; "
                f"PyMaxflow {peer}; ratio {ratio:.2f}, target below 1",
                same and ratio < 1,
            )
