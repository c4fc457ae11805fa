"""Files of format version 1 must load, and give these answers, for good. Never write them anew."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import qpmaxsum as qm
from tests.io.samples import TABLE, scene

KEPT = Path(__file__).parent / "version_1"


def test_a_table_model(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    svm = qm.load(KEPT / "table.qpm")
    X, _ = svm.recipe_.samples(tmp_path / "a.csv")
    assert svm.predict(X)[1].tolist() == ["NA", "1.0", "007"]
    assert qm.solve(svm.problem(X[1])).value == pytest.approx(2.3000528)
    assert (svm.status_, svm.C, svm.objective_) == ("optimal", 1, pytest.approx(0.62641111))


def test_a_tagger():
    svm = qm.load(KEPT / "words.qpm")
    X = svm.recipe_.samples([["I", "do", "n't", "run"]])
    assert svm.predict(X)[0].tolist() == ["PRON", "AUX", "PART", "VERB"]
    assert qm.solve(svm.problem(X[0])).value == pytest.approx(3.3655652)


def test_an_image_model(tmp_path):
    image, labels = scene(0)
    Image.fromarray(image).save(tmp_path / "a.png")
    svm = qm.load(KEPT / "images.qpm")
    sample = svm.recipe_.sample(tmp_path / "a.png")
    assert np.array_equal(svm.predict([sample])[0], labels)
    assert qm.solve(svm.problem(sample)).value == pytest.approx(171.29843, rel=1e-5)


def test_a_tagger_with_rules_states_a_further_column_and_a_label_feature():
    svm = qm.load(KEPT / "labelling" / "rules.qpm")
    [words] = svm.recipe_.samples([["a", "dog", "ran"]], [["D", "N", "V"]])
    sample = qm.Sample.chain(words.features, label_features=np.eye(3))
    assert svm.predict([sample])[0].tolist() == ["B-NP", "I-NP", "O"]
    problem = svm.problem(sample)
    assert qm.solve(problem).value == pytest.approx(1.21344974)
    assert problem.quality([3, 1, 1]) == problem.quality([1, 1, 1]) == -np.inf
