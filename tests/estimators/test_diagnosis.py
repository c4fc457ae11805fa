"""A fit that ends far from its optimum says why."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm

RNG = np.random.default_rng(0)
FEATURES, LABELS = RNG.uniform(-1, 1, (30, 4, 3)), RNG.integers(3, size=(30, 4))


def warning_of(estimator, X, y):
    with pytest.warns(ConvergenceWarning) as caught:
        estimator.fit(X, y)
    return str(caught[0].message)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", [qm.MaxSumSVM, qm.MaxSumCRF])
@pytest.mark.parametrize(
    ("sizes", "C", "cause"),
    [
        ([1, -500, 0.1], 1, "differ much in size: feature 1 reaches 49"),
        ([255, 255, 0], 1, "features are very large"),
        (1, 1e6, "C = 1e+06 is very large"),
    ],
)
def test_the_cause_is_named(kind, form, sizes, C, cause):
    X = [qm.Sample.chain(form(own * sizes)) for own in FEATURES]
    assert cause in warning_of(kind(C, max_iter=1), X, LABELS)


def test_ordinary_data_get_no_false_cause():
    message = warning_of(qm.MaxSumSVM(max_iter=1), list(map(qm.Sample.chain, FEATURES)), LABELS)
    assert message.endswith(". Raise max_iter or tol.")
    assert "feature" not in message


def test_a_structures_features_are_judged_by_its_rows():
    def argmax(x, w, truth):
        return int(np.argmax(x @ w + (np.arange(4) != truth)))

    structure = qm.CallbackStructure(
        lambda x, y: x[y], lambda x, a, b: float(a != b), argmax, exact=True
    )
    svm = qm.StructuredSVM(structure, max_iter=2)
    assert "feature 2 reaches" in warning_of(svm, FEATURES * [1, 1, 1e4], LABELS[:, 0])
