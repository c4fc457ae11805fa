"""Reports on fits whose penalty or constraints are not the default."""

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm

RNG = np.random.default_rng(3)
Y = [RNG.permutation([0, 1, 2, 0]) for _ in range(5)]
X = [qm.Sample.chain(np.eye(3)[labels] + RNG.normal(size=(4, 3))) for labels in Y]


@pytest.mark.parametrize(("penalty", "order"), [("l1", 1), ("l2", 2)])
def test_the_paths_norm_is_the_one_that_is_penalised(penalty, order):
    path = qm.duals.regularisation_path(qm.MaxSumSVM(penalty=penalty), X, Y, [2.0])
    assert path.summary["norm"][2.0] == pytest.approx(np.linalg.norm(path.weights.iloc[0], order))


def test_the_kkt_conditions_hold_on_a_ball_far_from_the_free_weights():
    svm = qm.MaxSumSVM(C=1e6, extra_constraints=lambda w: [cp.norm(w.unary, "fro") <= 0.2])
    assert qm.duals.kkt(svm.fit(X, Y)).holds.all()
