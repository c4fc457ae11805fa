"""Seeded problems with factors of any arity, and the quality of every labeling."""

from typing import NamedTuple

import numpy as np

import qpmaxsum as qm


class FactorCase(NamedTuple):
    counts: np.ndarray
    factors: list

    @property
    def problem(self):
        return qm.MaxSumProblem.from_factors(self.counts, self.factors)

    def qualities(self):
        """An array with an axis for each variable."""
        labels, total = np.indices(self.counts, sparse=True), np.zeros(self.counts)
        for scope, table in self.factors:
            total += table[tuple(labels[variable] for variable in scope)]
        return total


def factor_case(rng, most_labelings=30_000):
    """Often sparse and with decided nodes, so that labels can be struck out and cores are small."""
    counts = rng.choice([1, 2, 2, 2, 2, 3, 4], size=rng.integers(3, 16))
    counts = counts[np.cumprod(counts) <= most_labelings]
    n_nodes, has_ties, forbid = len(counts), rng.random() < 0.3, rng.choice([0, 0, 0.05, 0.25])
    widest, reach = rng.choice([2, 2, 3, 4]), rng.choice([3, 4, n_nodes])
    scale = 10.0 ** rng.choice([-6, 0, 0, 4])

    def table(scope, size):
        shape = tuple(counts[list(scope)])
        values = rng.integers(-2, 3, shape).astype(float) if has_ties else rng.normal(size=shape)
        return np.where(rng.random(shape) < forbid * (len(scope) > 1), -np.inf, size * values)

    factors = [((node,), table([node], scale * rng.choice([0, 1, 8]))) for node in range(n_nodes)]
    for _ in range(int(n_nodes * rng.uniform(0.8, 3.5))):
        near = np.unique((rng.integers(n_nodes) + np.arange(reach)) % n_nodes)
        scope = rng.permutation(near)[: rng.integers(2, widest + 1) * (rng.random() < 0.98)]
        factors.append((tuple(scope.tolist()), table(scope, scale)))
    return FactorCase(counts, factors)
