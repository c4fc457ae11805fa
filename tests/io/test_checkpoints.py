import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import qpmaxsum as qm
from qpmaxsum.io import fit_with_checkpoint

RANDOM = np.random.default_rng(0)
X = [qm.Sample.chain(features) for features in RANDOM.normal(size=(20, 6, 5))]
Y = [(sample.features[:, :3] + RANDOM.normal(size=(6, 3))).argmax(axis=1) for sample in X]


def svm(**options):
    return qm.MaxSumSVM(constraint="supermodular", solver="native", **options)


@pytest.fixture
def stopped(tmp_path):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        return fit_with_checkpoint(svm(max_iter=8), X, Y, tmp_path / "checkpoint")


def test_a_fit_goes_on_from_both_bounds_to_the_same_optimum(tmp_path, stopped):
    resumed, whole = fit_with_checkpoint(svm(), X, Y, tmp_path / "checkpoint"), svm().fit(X, Y)
    first = resumed.history_.iloc[0]
    assert first["lower_bound"] >= stopped.lower_bound_ * (1 - 1e-12) > 0
    assert first["objective"] <= stopped.objective_ * (1 + 1e-12)
    assert resumed.status_ == "optimal"
    assert max(resumed.lower_bound_, whole.lower_bound_) <= min(
        resumed.objective_, whole.objective_
    )
    assert resumed.get_params() == whole.get_params()


@pytest.mark.parametrize(
    ("options", "samples", "labels", "cause"),
    [
        ({"C": 2.0}, X, Y, "made with C=1.0, not 2.0"),
        ({"class_weight": {0: 2}}, X, Y, "made with class_weight"),
        ({}, X[::-1], Y, "other data"),
        ({}, X, Y[::-1], "other data"),
        ({}, X, [labels + 1 for labels in Y], "other data"),
    ],
)
def test_other_data_or_options_are_refused(tmp_path, stopped, options, samples, labels, cause):
    before = (tmp_path / "checkpoint").read_bytes()
    with pytest.raises(ValueError, match=cause):
        fit_with_checkpoint(svm(**options), samples, labels, tmp_path / "checkpoint")
    assert (tmp_path / "checkpoint").read_bytes() == before


def test_a_model_is_not_taken_for_a_checkpoint(tmp_path, stopped):
    qm.save(stopped, tmp_path / "model")
    with pytest.raises(ValueError, match="not a qpmaxsum checkpoint"):
        fit_with_checkpoint(svm(), X, Y, tmp_path / "model")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_kernel_fit_resumes_where_the_eigenvectors_differ(tmp_path, monkeypatch):
    random, path, eigh = np.random.default_rng(0), tmp_path / "fit.checkpoint", np.linalg.eigh
    X, y = random.normal(size=(30, 3)), np.arange(30) % 3
    stopped = qm.io.fit_with_checkpoint(qm.MulticlassSVM(kernel="rbf", max_iter=3), X, y, path)
    whole = qm.MulticlassSVM(kernel="rbf").fit(X, y)
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    with pytest.raises(ValueError, match="other data"):
        qm.io.fit_with_checkpoint(qm.MulticlassSVM(kernel="rbf"), X, y[::-1], path)
    with pytest.warns(UserWarning, match="resumes from its weights"):
        resumed = qm.io.fit_with_checkpoint(qm.MulticlassSVM(kernel="rbf"), X, y, path)
    assert resumed.history_["objective"].iloc[0] <= stopped.objective_ * (1 + 1e-9)
    assert resumed.objective_ == pytest.approx(whole.objective_, rel=2e-3)
