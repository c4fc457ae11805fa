"""The benchmark's dependency parser, against enumeration."""

from itertools import product

import numpy as np
import pytest

from benchmarks.parsing import best_tree


@pytest.mark.parametrize("size", [2, 3, 5, 6])
def test_the_decoder_finds_the_best_tree(size):
    heads = np.array([(0, *each) for each in product(range(size), repeat=size - 1)])
    ancestors = heads
    for _ in range(size):
        ancestors = np.take_along_axis(heads, ancestors, axis=1)
    trees, rng = heads[~ancestors.any(axis=1)], np.random.default_rng(size)
    for _ in range(100):
        scores = rng.normal(size=(size, size)).round(rng.integers(3))
        scores[:, 0] -= rng.choice([0, 1e6])
        values = scores[np.arange(1, size), trees[:, 1:]].sum(axis=1)
        [found] = values[(trees == best_tree(scores)).all(axis=1)]
        assert found == pytest.approx(values.max(), rel=0, abs=1e-6)
