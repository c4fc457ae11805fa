"""Algorithms 1, 2 and 3, and the LPs that say whether they can converge."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm
from tests.reference_qp import all_rows, flat_weights, planted_data

CLASSES = [
    (None, "loopy"),
    (None, "chain"),
    ("supermodular", "loopy"),
    ("strictly_trivial", "chain"),
    ("strictly_trivial", "loopy"),
]


def least_lead(classifier, X, y):
    w = flat_weights(classifier)
    return min((z @ w)[b > 0].min() for z, b in all_rows(X, y, 3))


@pytest.mark.parametrize(("constraint", "graph"), CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_margin_is_found_by_the_perceptron_and_by_its_lp(constraint, graph, seed):
    X, y = planted_data(seed, graph, supermodular=constraint is not None and graph == "loopy")
    perceptron = qm.MaxSumPerceptron(constraint=constraint, labels=range(3)).fit(X, y)
    assert (perceptron.status_, perceptron.score(X, y)) == ("converged", 1)
    assert least_lead(perceptron, X, y) > 0
    verdict = perceptron.check_consistency(X, y)
    assert verdict.is_consistent
    assert least_lead(verdict.classifier, X, y) >= 1 - 1e-6
    if constraint == "supermodular":
        for table in perceptron.pairwise_coef_[0], verdict.classifier.pairwise_coef_[0]:
            assert np.diff(np.diff(table, axis=0), axis=1).min() > 1e-10


@pytest.mark.parametrize(
    ("constraint", "number"), [(None, 1), ("supermodular", 2), ("strictly_trivial", 3)]
)
def test_contradictory_data_end_with_a_pointer_to_the_lp(constraint, number):
    X, y = planted_data(0, "chain", n_samples=3)
    X, y = [*X, X[0]], [*y, (y[0] + 1) % 3]
    perceptron = qm.MaxSumPerceptron(constraint=constraint, max_iter=30)
    with pytest.warns(ConvergenceWarning, match=f"check_consistency.* Problem {number}"):
        assert perceptron.fit(X, y).status_ == "max_iter"
    verdict = perceptron.check_consistency(X, y)
    assert (verdict.is_consistent, verdict.classifier, bool(verdict)) == (False, None, False)


def test_each_class_has_an_lp_of_its_own():
    X, y = [qm.Sample.chain(np.zeros((5, 1)))], [[0, 1, 0, 1, 0]]
    assert qm.MaxSumPerceptron().check_consistency(X, y)
    assert not qm.MaxSumPerceptron(constraint="supermodular").check_consistency(X, y)


@pytest.mark.parametrize("constraint", [None, "strictly_trivial"])
def test_a_tie_is_a_violation(constraint):
    blank = [qm.Sample(np.zeros((1, 1)))]
    perceptron = qm.MaxSumPerceptron(
        constraint=constraint, labels=[0, 1], fit_intercept=False, max_iter=3
    )
    with pytest.warns(ConvergenceWarning):
        perceptron.fit(blank, [[0]])
    assert perceptron.score(blank, [[0]]) == 1
    assert not perceptron.check_consistency(blank, [[0]])


def test_averaging_takes_the_mean_over_the_updates():
    X, y = [qm.Sample([[1.0, 0.0]]), qm.Sample([[0.0, 1.0]])], [[0], [1]]
    last, mean = (qm.MaxSumPerceptron(fit_intercept=False, average=a).fit(X, y) for a in (0, 1))
    assert last.unary_coef_.tolist() == [[1, -1], [-1, 1]]
    assert mean.unary_coef_.tolist() == [[1, -0.5], [-1, 0.5]]


def test_algorithm_1_refuses_a_graph_without_an_exact_oracle():
    X, y = [qm.Sample.grid(np.eye(6))], [np.eye(6)]
    with pytest.raises(ValueError, match="exact oracle, and sample 0"):
        qm.MaxSumPerceptron().fit(X, y)
    assert qm.MaxSumPerceptron(oracle="search").fit(X, y).score(X, y) == 1
