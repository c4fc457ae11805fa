"""What the base class makes of an oracle's claims."""

import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.oracles.base import Oracle


def first_labels(bound=None, exact=False, penalty=0.0):
    """Ask an oracle that answers (0, 0), which is worth 4. The optimum is 6, and the height 8."""

    class First(Oracle):
        name, is_exact = "first", exact

        def fill(self, unary, tables, chosen, answers, deadline):
            answers.labels[:] = 0
            if bound is not None:
                answers.upper_bounds[:] = bound

    problem = qm.MaxSumProblem([[2, 0], [0, 4]], [(0, 1)], [[2, 0], [penalty, 2]])
    graphs, unary, tables = problem._flat
    answers = First(graphs).solve(unary, tables)
    return answers.upper_bounds[0], answers.are_optimal(graphs, unary, tables)[0]


@pytest.mark.parametrize("bound", [None, np.inf, np.nan])
def test_a_missing_bound_is_the_height(bound):
    assert first_labels(bound) == (8, False)


def test_only_an_exact_oracle_gets_its_value_as_the_bound():
    assert first_labels(exact=True) == (4, True)
    assert first_labels(7.0, exact=True) == (7, False)


@pytest.mark.parametrize("bound", [3.999, 0.0, -np.inf])
@pytest.mark.parametrize("exact", [False, True])
def test_a_bound_below_the_value_is_an_error(bound, exact):
    with pytest.raises(RuntimeError, match="its own labeling has the value 4"):
        first_labels(bound, exact)


def test_a_bound_may_miss_the_value_by_rounding():
    assert first_labels(np.nextafter(4, 0)) == (4, True)


def test_a_bound_that_a_penalty_rounded_away_proves_nothing():
    assert first_labels(0.0, penalty=-1e12) == (8, False)
