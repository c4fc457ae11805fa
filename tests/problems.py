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
    # The one table and the edge weights that `tables` are the products of, if there are such.
    shared: tuple | None = None

    @property
    def problem(self):
        if self.shared:
            table, weights = self.shared
            return qm.MaxSumProblem(self.unary, self.edges, table, edge_weights=weights)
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


def structured_table(rng, size, draw):
    """A Potts, linear, truncated or arbitrary table, or one that narrowly fails to be such."""
    steps = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    shapes = [steps > 0, steps, np.minimum(steps, 1.5), np.minimum(steps**2, 3), draw(size, size)]
    table = draw(1) - (0.5 + np.abs(draw(1))) * shapes[rng.integers(len(shapes))]
    table[tuple(rng.integers(size, size=2))] += rng.choice([0, 0, 0, 1e-7, 1])
    return table


def weighted_case(
    seed, *, forest=False, supermodular=False, ties=False, forbid=0.0, scale=1.0, max_nodes=6
):
    """One table, with weights of both signs and zeros unless it is `supermodular`."""
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.integers(-2, 3, shape).astype(float) if ties else rng.normal(size=shape)

    size, n_nodes = rng.integers(1, 5), rng.integers(1, max_nodes + 1)
    edges, table = random_edges(rng, n_nodes, forest), scale * structured_table(rng, size, draw)
    weights = draw(len(edges)) * (rng.random(len(edges)) < 0.9)
    if supermodular or rng.random() < 0.5:
        weights = np.abs(weights)
    if supermodular:
        table = scale * (np.maximum(draw(size, size), 0).cumsum(0).cumsum(1) + draw(size, 1))
    unary = np.where(rng.random((n_nodes, size)) < forbid, -np.inf, scale * draw(n_nodes, size))
    struck = np.where(rng.random(table.shape) < forbid * (not supermodular), -np.inf, 0)
    tables = [weight * table + struck for weight in weights]
    return Case(list(unary), edges, tables, scale, (table + struck, weights))


def frustrated_triangle():
    """Each edge wants its ends to differ. Two can; the LP believes that all three can."""
    return qm.MaxSumProblem(np.zeros((3, 2)), [(0, 1), (1, 2), (0, 2)], 1 - np.eye(2))


def grid_problem(seed, side, table):
    edges = qm.Sample.grid(np.zeros((side, side, 1))).edges
    unary = np.random.default_rng(seed).normal(size=(side * side, np.shape(table)[-1]))
    return qm.MaxSumProblem(unary, edges, table)


MIXTURES = ("penalty", "reward", "unavoidable", "offsets", "potentials")


def with_mixed_sizes(case, rng, kinds=None, supermodular=False):
    """The case with some numbers of 1e7 to 1e300, or the largest float, among its own."""
    kinds = kinds or [kind for kind in MIXTURES if rng.random() < 0.35] or ["penalty"]
    unary, tables = [q.copy() for q in case.unary], [g.copy() for g in case.tables]
    factors = [*unary, *tables]
    exponents = rng.choice([7, 9, 12, 13, 15, 16, 20, 30, 100, 300], size=rng.integers(1, 4))

    def large():
        return 10.0 ** rng.choice(exponents) * rng.choice([1, 1, rng.uniform(1, 9)])

    def some(items, share):
        return [item for item in items if rng.random() < share]

    for factor in some(factors, 0.6 * ("penalty" in kinds)):
        if supermodular and factor.ndim == 2:
            steps = np.subtract.outer(*map(np.arange, factor.shape))
            factor -= large() * np.maximum(rng.choice([-1, 1]) * steps - rng.integers(2), 0)
        else:
            lowest = rng.random() < 0.1 and "potentials" not in kinds and "offsets" not in kinds
            factor[rng.random(factor.shape) < 0.25] = np.finfo(float).min if lowest else -large()
    for factor in some(factors, 0.3 * ("reward" in kinds)):
        factor[(0,) * factor.ndim if supermodular else tuple(rng.integers(factor.shape))] = large()
    for index in some(range(len(tables)), 0.3 * ("unavoidable" in kinds)):
        # Both ends want their first label, and the edge forbids that.
        for node in case.edges[index]:
            unary[node][1:] = -large()
        tables[index][0] = -large() if not supermodular else tables[index][0] - large()
    for first in some(factors, 0.4 * ("offsets" in kinds)):
        offset = large()
        first += offset
        factors[rng.integers(len(factors))] -= offset * (rng.random() < 0.8)
    for index in some(range(len(tables)), 0.4 * ("potentials" in kinds)):
        potentials = large() * rng.integers(-1, 2, size=len(tables[index]))
        tables[index] += potentials[:, None]
        unary[case.edges[index][0]] -= potentials
    return Case(unary, case.edges, tables, case.scale)
