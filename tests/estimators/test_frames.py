"""Estimators keep the names that data frames give, in files too."""

import numpy as np
import pandas as pd
import pytest

import qpmaxsum as qm

FRAME, Y = pd.DataFrame({"a": [1.0, 1, 0, 0], "b": [0.0, 0, 1, 1]}), [["x", "x", "y", "y"]]
EDGES, WEIGHTS = [(0, 1), (2, 3)], pd.DataFrame({"u": [1.0, 0], "v": [0.5, 2]})


@pytest.mark.parametrize(
    "estimator", [qm.MaxSumSVM(C=10), qm.MaxSumCRF(loss="joint"), qm.MaxSumOnline()]
)
def test_a_model_matches_columns_by_name(estimator, tmp_path):
    qm.save(estimator.fit([qm.Sample.chain(FRAME)], Y), tmp_path / "model")
    for each in estimator, qm.load(tmp_path / "model"):
        assert each.feature_names_in_.tolist() == ["a", "b"]
        assert each.score([qm.Sample.chain(FRAME[["b", "a"]])], Y) == 1
        with pytest.raises(ValueError, match="other columns than the model has"):
            each.predict([qm.Sample.chain(FRAME.rename(columns={"a": "c"}))])
    assert not hasattr(estimator.fit([qm.Sample.chain(FRAME.to_numpy())], Y), "feature_names_in_")


def test_a_loaded_model_goes_on_with_named_edge_features_and_costs(tmp_path):
    cost, straight = np.array([[0, 1], [5, 0]]), qm.Sample(FRAME, EDGES, WEIGHTS)
    frame = pd.DataFrame(cost, list("xy"), list("xy")).iloc[::-1, ::-1]
    qm.save(qm.MaxSumOnline(C=0.1, cost=frame).partial_fit([straight], Y), tmp_path / "model")
    turned = qm.Sample(FRAME[["b", "a"]], EDGES, WEIGHTS[["v", "u"]])
    loaded = qm.load(tmp_path / "model").partial_fit([turned], Y)
    plain = qm.MaxSumOnline(C=0.1, cost=cost).partial_fit([straight], Y).partial_fit([straight], Y)
    assert np.array_equal(loaded.problem(turned).theta, plain.problem(straight).theta)
    assert loaded.cost.equals(frame)


def test_tabular_labels_in_pandas():
    sets = np.where(FRAME, "yes", "no")
    svm = qm.MultilabelSVM(C=10).fit(FRAME, pd.DataFrame(sets))
    assert np.array_equal(svm.predict(FRAME), sets)
    with pytest.raises(ValueError, match="sample 1: it has a missing label"):
        qm.MulticlassSVM().fit(FRAME, pd.Series(["x", pd.NA, "y", "y"], dtype="string"))
