"""Seeded random max-sum problems, and their solution by plain enumeration."""

import itertools
from dataclasses import dataclass

import numpy as np

import qpmaxsum as qm


@dataclass
class Case:
    """A problem's raw input, with a reference that shares no code with the package."""

    unary: list
    edges: list
    tables: list
    scale: float = 1.0

    @property
    def problem(self):
        return qm.MaxSumProblem(self.unary, self.edges, self.tables)

    def labelings(self):
        return itertools.product(*(range(len(q)) for q in self.unary))

    def quality(self, labels):
        nodes = sum(q[y] for q, y in zip(self.unary, labels, strict=True))
        pairs = zip(self.edges, self.tables, strict=True)
        return nodes + sum(g[labels[a], labels[b]] for (a, b), g in pairs)

    def optimum(self):
        return max(map(self.quality, self.labelings()))


def random_edges(rng, n_nodes, forest):
    if forest:
        name = rng.permutation(n_nodes)
        pairs = [(name[t], name[rng.integers(t)]) for t in range(1, n_nodes) if rng.random() < 0.85]
    else:
        pairs = [pair for pair in itertools.combinations(range(n_nodes), 2) if rng.random() < 0.7]
        pairs += pairs[: rng.integers(2)]
    return [pair if rng.random() < 0.5 else pair[::-1] for pair in pairs]


def random_case(
    seed, *, forest=False, supermodular=False, ties=False, forbid=0.0, scale=1.0, max_nodes=6
):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.integers(-2, 3, shape).astype(float) if ties else rng.normal(size=shape)

    def strike(values):
        return np.where(rng.random(values.shape) < forbid, -np.inf, values)

    def table(rows, columns):
        if not supermodular:
            return strike(draw(rows, columns))
        couplings = np.maximum(draw(rows, columns), 0).cumsum(0).cumsum(1)
        centred = couplings - couplings.mean(0) - couplings.mean(1)[:, None]
        return (couplings if ties else centred) + draw(rows, 1) + draw(columns)

    counts = rng.integers(1, 5, size=rng.integers(1, max_nodes + 1))
    edges = random_edges(rng, len(counts), forest)
    unary = [scale * strike(draw(count)) for count in counts]
    return Case(unary, edges, [scale * table(counts[a], counts[b]) for a, b in edges], scale)


def frustrated_triangle():
    """Each edge wants its ends to differ. Two can; the LP believes that all three can."""
    return qm.MaxSumProblem(np.zeros((3, 2)), [(0, 1), (1, 2), (0, 2)], 1 - np.eye(2))


def grid_problem(seed, side, table):
    edges = qm.Sample.grid(np.zeros((side, side, 1))).edges
    unary = np.random.default_rng(seed).normal(size=(side * side, np.shape(table)[-1]))
    return qm.MaxSumProblem(unary, edges, table)
