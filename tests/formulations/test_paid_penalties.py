"""A huge penalty that every labeling pays does not make a problem infeasible."""

import pytest

import qpmaxsum as qm


@pytest.mark.parametrize("penalty", [1e20, 1e100])
def test_a_penalty_that_must_be_paid_is_not_called_a_ban(penalty):
    problem = qm.MaxSumProblem([[-penalty, -penalty], [1, 2]], [(0, 1)], [[0, 3], [1, 0]])
    with pytest.warns(qm.formulations.SolverWarning, match="differ too much"):
        assert qm.formulations.min_height(problem).solve("HIGHS").status == "solver_error"
