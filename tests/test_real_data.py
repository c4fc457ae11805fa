"""Optima that independent programs found on public data."""

import pytest

import qpmaxsum as qm
from benchmarks import data
from tests.reference_qp import assert_brackets

pytestmark = pytest.mark.skipif(not data.FOLDER.is_dir(), reason="the real data sets are absent")


def test_letters():
    svm = qm.MaxSumSVM(0.1, fit_intercept=False, tol=1e-4).fit(*data.letters({1}))
    assert_brackets(svm, 246.174, precision=3e-6)
    assert svm.score(*data.letters(set(range(10)) - {1})) == pytest.approx(0.785, abs=0.002)


def test_camvid():
    svm = qm.MaxSumSVM(0.01, constraint="supermodular", fit_intercept=False)
    assert_brackets(svm.fit(*data.camvid("train", every=3)), 644.699, precision=1e-6)
    assert 1 - svm.score(*data.camvid("test")) == pytest.approx(0.121, abs=0.003)


def test_scene():
    svm = qm.MultilabelSVM(0.1, fit_intercept=False).fit(*data.scene("train"))
    assert 1 - svm.score(*data.scene("test")) <= 0.10
