"""Qualities, heights, transformations and supermodularity."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qpmaxsum as qm
from qpmaxsum.maxsum.supermodularity import make_supermodular
from tests.problems import random_case

seeds = st.integers(0, 10**6)


@given(seed=seeds)
def test_transformations_keep_every_quality_and_heights_bound_them(seed):
    case = random_case(seed, forbid=0.1, max_nodes=4)
    size = sum(len(case.unary[a]) + len(case.unary[b]) for a, b in case.edges)
    problem = case.problem
    moved = problem.transform(np.random.default_rng(seed).normal(size=size))
    assert problem.height() == pytest.approx(sum(f.max() for f in case.unary + case.tables))
    for labels in case.labelings():
        assert problem.quality(labels) == pytest.approx(case.quality(labels))
        assert moved.quality(labels) == pytest.approx(case.quality(labels))
        assert case.quality(labels) <= moved.height() + 1e-9


def test_the_layout_of_potentials():
    problem = qm.MaxSumProblem([[0, 0], [0, 0, 0]], [(1, 0)], [np.zeros((3, 2))])
    moved = problem.transform([1, 2, 3, 10, 20])
    assert [q.tolist() for q in moved.unary] == [[-10, -20], [-1, -2, -3]]
    assert moved.pairwise[0].tolist() == [[11, 21], [12, 22], [13, 23]]


def with_table(table):
    rows, columns = np.shape(table)
    return qm.MaxSumProblem([np.zeros(rows), np.zeros(columns)], [(0, 1)], [table])


@given(seed=seeds)
def test_supermodularity_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    g = rng.choice([-np.inf, 0, 0, 0, 1], size=rng.integers(1, 4, size=2))
    rows, columns = (itertools.combinations(range(size), 2) for size in g.shape)
    quadruples = itertools.product(rows, columns)
    expected = all(g[a, c] + g[b, d] >= g[a, d] + g[b, c] for (a, b), (c, d) in quadruples)
    assert with_table(g).is_supermodular() == expected


def test_adjacent_pairs_do_not_decide_a_table_with_forbidden_pairs():
    assert not with_table([[0, -np.inf, 1], [-np.inf] * 3, [1, -np.inf, 0]]).is_supermodular()


@given(seed=seeds, scale=st.sampled_from([1e-8, 1.0, 1e8]))
def test_repair_makes_tables_supermodular_and_leaves_good_ones(seed, scale):
    repaired = make_supermodular(scale * np.random.default_rng(seed).normal(size=(4, 4)))
    assert with_table(repaired).is_supermodular()
    assert make_supermodular(repaired) == pytest.approx(repaired, abs=1e-10 * scale)


def test_strict_triviality():
    def problem(unary, table):
        return qm.MaxSumProblem(unary, [(0, 1)], table)

    assert problem([[1, 0], [0, 1]], [[0, 1], [0, 0]]).is_strictly_trivial()
    assert not problem([[1, 0], [0, 1]], [[0, 0], [1, 0]]).is_strictly_trivial()
    assert not problem([[1, 1], [0, 1]], [[0, 1], [0, 0]]).is_strictly_trivial()
    assert not problem([[1, 0], [0, 1]], [[1, 1], [0, 0]]).is_strictly_trivial()


@pytest.mark.parametrize(
    ("unary", "edges", "pairwise", "message"),
    [
        ([[0, np.nan]], [], None, "node 0, label 1 is NaN"),
        (np.zeros((2, 2)), [(0, 1)], [[0, np.inf], [0, 0]], r"\(0, 1\) in edge 0 is \+inf"),
        (np.zeros((2, 2)), [(0, 2)], np.eye(2), r"edge 0 is \(0, 2\)"),
        (np.zeros((2, 2)), [(-1, 0)], np.eye(2), r"edge 0 is \(-1, 0\)"),
        (np.zeros((2, 2)), [(1, 1)], np.eye(2), "self-loop"),
        (np.zeros((2, 2)), [(0, 1)], np.eye(3), r"edge 0 needs a table of shape \(2, 2\)"),
        (np.zeros((2, 2)), [(0, 1)], np.zeros((2, 2, 2)), "1 edges but 2"),
        ([[0], []], [], None, "node 1 has no labels"),
    ],
)
def test_bad_input_names_its_place(unary, edges, pairwise, message):
    with pytest.raises(ValueError, match=message):
        qm.MaxSumProblem(unary, edges, pairwise)
