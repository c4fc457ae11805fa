"""Small learning tasks on users' output spaces, and their QPs with every row written out.

An output is a vector of zeros and ones. An input has a row of features for each of its entries.
"""

from collections.abc import Callable
from itertools import combinations, pairwise, permutations, product
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import qpmaxsum as qm

N_WEIGHTS = 4
ARCS = list(combinations(range(5), 2))
INCIDENCE = np.array([np.eye(5)[head] - np.eye(5)[tail] for tail, head in ARCS]).T


def hamming(x, truth, y):
    return (1 - 2 * truth) @ y + truth.sum()


class Task(NamedTuple):
    """`corners` are those of the LP relaxation, if it has more than the outputs."""

    constraints: Callable
    outputs: np.ndarray
    corners: np.ndarray | None = None

    def data(self, seed=0, count=6):
        rng = np.random.default_rng(seed)
        X = list(rng.normal(size=(count, self.outputs.shape[1], N_WEIGHTS)))
        values = [x @ [2, -1, 0.5, 0] + rng.normal(size=len(x)) for x in X]
        return X, [self.outputs[np.argmax(self.outputs @ each)] for each in values]

    def model(self, x):
        y = cp.Variable(len(x), boolean=True)
        return qm.Outputs(y, x.T @ y, self.constraints(y))

    def values(self, x, w, truth):
        return self.outputs @ x @ w + (0 if truth is None else abs(self.outputs - truth).sum(1))

    def argmax(self, x, w, truth):
        return self.outputs[self.values(x, w, truth).argmax()]

    def structure(self, kind):
        return qm.CvxpyStructure(self.model) if kind == "cvxpy" else self.callbacks(self.argmax)

    def callbacks(self, argmax, exact=True, loss=hamming):
        return qm.CallbackStructure(lambda x, y: y @ x, loss, argmax, exact)

    def optimum(
        self,
        X,
        Y,
        C=1.0,
        regulariser=lambda w: cp.sum_squares(w) / 2,
        slack="linear",
        extra_constraints=lambda w: [],
        sample_weight=1.0,
        relaxed=False,
    ):
        rivals = self.corners if relaxed and self.corners is not None else self.outputs
        w, xi = cp.Variable(N_WEIGHTS), cp.Variable(len(X))
        rows = [
            (truth - rivals) @ x @ w >= abs(truth - rivals).sum(axis=1) - xi[j]
            for j, (x, truth) in enumerate(zip(X, Y, strict=True))
        ]
        prices = C * np.ones(len(X)) * sample_weight
        cost = regulariser(w) + prices @ (cp.square(xi) if slack == "squared" else xi)
        return cp.Problem(cp.Minimize(cost), rows + extra_constraints(w)).solve("CLARABEL")

    def objective(self, X, Y, w, C=1.0):
        slacks = [self.values(x, w, y).max() - y @ x @ w for x, y in zip(X, Y, strict=True)]
        return w @ w / 2 + C * sum(slacks)


def _perfect_matching(y):
    table = cp.reshape(y, (4, 4), order="C")
    return {"rows": table.sum(axis=1) == 1, "columns": table.sum(axis=0) == 1}


def _knapsack(sizes, capacity):
    """A corner of the relaxation is an output, or an output and a part of one more item."""
    outputs = np.array([y for y in product((0, 1), repeat=len(sizes)) if sizes @ y <= capacity])
    filled = [
        y + np.eye(len(sizes))[item] * min((capacity - sizes @ y) / sizes[item], 1)
        for y in outputs
        for item in np.flatnonzero(y == 0)
    ]
    return Task(
        lambda y: {"capacity": sizes @ y <= capacity}, outputs, np.vstack([outputs, filled])
    )


_ROUTES = [(0, *stops, 4) for count in range(4) for stops in combinations((1, 2, 3), count)]
TASKS = {
    "matching": Task(
        _perfect_matching,
        np.array([np.eye(4, dtype=int)[list(order)].ravel() for order in permutations(range(4))]),
    ),
    "paths": Task(
        lambda y: {"flow": INCIDENCE @ y == [-1, 0, 0, 0, 1]},
        np.array([[int(arc in pairwise(route)) for arc in ARCS] for route in _ROUTES]),
    ),
    "top_k": Task(
        lambda y: {"three": cp.sum(y) == 3},
        np.array([y for y in product((0, 1), repeat=7) if sum(y) == 3]),
    ),
    "knapsack": _knapsack(np.array([3, 5, 7, 4, 6, 2]), 12),
}
