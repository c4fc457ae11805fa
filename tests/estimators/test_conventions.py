"""What scikit-learn assumes of the tabular estimators."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils import get_tags

import qpmaxsum as qm

ROWS = np.random.default_rng(0).normal(size=(30, 2))


def test_unsorted_labels_keep_their_order_and_warn_where_a_metric_would_invert():
    y = np.where(ROWS[:, 0] > 0, "yes", "no")
    svm = qm.MulticlassSVM(labels=["yes", "no"]).fit(ROWS, y)
    assert svm.classes_.tolist() == ["yes", "no"]
    with pytest.warns(UserWarning, match="sort labels"):
        assert np.array_equal(svm.decision_function(ROWS) > 0, svm.predict(ROWS) == "no")


def test_the_multilabel_svm_has_true_tags():
    tags = get_tags(qm.MultilabelSVM())
    assert (tags.estimator_type, tags.classifier_tags.multi_label) == ("classifier", True)
    assert tags.input_tags.sparse
    assert tags.target_tags.required
    assert (tags.target_tags.multi_output, tags.target_tags.single_output) == (True, False)
    assert cross_val_score(qm.MultilabelSVM(), ROWS, 1 * (ROWS > 0), scoring="f1_macro").min() > 0.6
