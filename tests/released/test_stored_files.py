"""Models, checkpoints and study folders of format 1 open whole."""

import json
import shutil

import pytest

import qpmaxsum as qm
from tests.released import cases
from tests.released.cases import HERE


def recorded(name):
    return json.loads((HERE / name).read_text("utf-8"))


def assert_holds(now, then, place=""):
    """`now` may have more keys than `then`, and its numbers may differ by rounding."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for name in then:
            assert_holds(now[name], then[name], f"{place}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-9, abs=1e-11), place
    else:
        assert (type(now), now) == (type(then), then), place


@pytest.mark.parametrize("name", cases.MODELS)
def test_a_model_opens_whole_and_survives_another_save(name, tmp_path):
    path, then = HERE / "models" / f"{name}.qpm", recorded("models.json")[name]
    qm.save(qm.load(path), tmp_path / "again.qpm")
    for each in path, tmp_path / "again.qpm":
        assert_holds(cases.contents(qm.load(each), cases.MODELS[name][2]), then)


@pytest.mark.parametrize("name", cases.CHECKPOINTS)
def test_a_checkpoint_resumes_with_its_rows(name, tmp_path):
    case, then = cases.CHECKPOINTS[name], recorded("checkpoints.json")[name]
    path = shutil.copy(HERE / "checkpoints" / f"{name}.checkpoint", tmp_path)
    resumed = qm.io.fit_with_checkpoint(cases.estimator(case), *case[2], path)
    # Only the stored rows and multipliers can give so high a lower bound in the first round.
    cold = next(cases.estimator(case).rounds(*case[2]))
    assert resumed.history_["lower_bound"].iloc[0] >= then["stopped"][0] * (1 - 1e-9)
    assert cold.lower_bound < then["stopped"][0] * (1 - 1e-3)
    assert resumed.objective_ <= then["stopped"][1] * (1 + 1e-9)
    assert resumed.status_ == "optimal"
    assert resumed.lower_bound_ <= then["whole"][1] * (1 + 1e-9)
    assert resumed.objective_ >= then["whole"][0] * (1 - 1e-9)


def test_a_finished_study_opens_and_is_not_run_again(tmp_path):
    folder = shutil.copytree(HERE / "study", tmp_path / "study")
    for results in qm.study.Results(folder), cases.study().run(folder, verbose=False):
        now = cases.plain({"table": results.table, "summary": results.summary()})
        assert_holds(now, recorded("study.json"))
        assert_holds(results.record, recorded("study/study.json"))
    assert "triangle" in (folder / "report.html").read_text("utf-8")
