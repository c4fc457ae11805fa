"""The k best labelings and the max-marginals are those of plain enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qpmaxsum as qm
from tests.problems import grid_problem, random_case

cases = st.builds(
    random_case,
    st.integers(0, 10**6),
    forest=st.booleans(),
    ties=st.booleans(),
    forbid=st.sampled_from([0.0, 0.15]),
    max_nodes=st.just(5),
)


@given(cases, st.integers(1, 40))
def test_the_k_best_are_distinct_and_head_the_full_ranking(case, k):
    ranking = sorted((q for q in map(case.quality, case.labelings()) if q > -np.inf), reverse=True)
    if not ranking:
        with pytest.raises(ValueError, match="no allowed labeling"):
            qm.k_best(case.problem, k)
        return
    labelings, values = qm.k_best(case.problem, k)
    assert values == pytest.approx(ranking[:k])
    assert list(map(case.quality, labelings)) == pytest.approx(ranking[:k])
    assert len(set(map(tuple, labelings))) == len(labelings)


@given(cases.filter(lambda case: case.optimum() > -np.inf))
def test_max_marginals_and_margins(case):
    expected = [np.full(len(q), -np.inf) for q in case.unary]
    for labels in case.labelings():
        quality = case.quality(labels)
        for node, label in enumerate(labels):
            expected[node][label] = max(expected[node][label], quality)
    for found, wanted in zip(qm.max_marginals(case.problem), expected, strict=True):
        assert found == pytest.approx(wanted)
    gaps = [np.inf if len(q) == 1 else q.max() - np.sort(q)[-2] for q in expected]
    assert qm.margins(case.problem) == pytest.approx(gaps, abs=1e-9)


def test_a_narrow_grid_is_exact_and_a_wide_one_is_refused():
    narrow = grid_problem(0, 8, np.eye(2))
    assert qm.k_best(narrow, 2)[1][0] == pytest.approx(qm.solve(narrow, "mincut").value)
    assert -np.diff(qm.k_best(narrow, 2)[1]) == pytest.approx(qm.margins(narrow).min())
    with pytest.raises(ValueError, match="small or narrow graph"):
        qm.margins(grid_problem(0, 40, np.eye(2)))


@pytest.mark.parametrize(("k", "cause"), [(0, "at least 1"), (10**9, "limit")])
def test_a_bad_k_is_refused(k, cause):
    with pytest.raises(ValueError, match=cause):
        qm.k_best(qm.MaxSumProblem([[0.0, 1.0]]), k)
