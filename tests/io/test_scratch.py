import gzip
import subprocess
import sys
from pathlib import Path

import pytest

import qpmaxsum as qm
from qpmaxsum._files import replacing_several

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "tests/io/version_1/table.qpm"
WRITER = """
import sys
from qpmaxsum._files import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("whole")
    print(flush=True)
    input()
"""


def writer(path):
    """A process that has written its scratch file, and finishes when it reads a line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", WRITER, path], cwd=ROOT, **pipes)
    process.stdout.readline()
    return process


def test_a_save_removes_what_a_killed_writer_left_and_spares_a_live_one(tmp_path):
    with writer(tmp_path / "live") as live, writer(tmp_path / "killed") as killed:
        killed.kill()
        killed.wait()
        (tmp_path / ".partial-0123abcd.qpm").touch()
        (tmp_path / ".partial-notes").touch()
        assert len(list(tmp_path.iterdir())) == 4
        qm.save(qm.load(MODEL), tmp_path / "model")
        live.communicate(b"\n")
    assert {path.name for path in tmp_path.iterdir()} == {".partial-notes", "live", "model"}
    assert (tmp_path / "live").read_text() == "whole"


def test_many_outputs_share_one_scratch_folder(tmp_path):
    with replacing_several() as scratch_for:
        for number in range(5):
            scratch_for(tmp_path / f"{number}.txt").write_text(str(number))
        assert len(list(tmp_path.iterdir())) == 1
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == list("01234")


def test_a_model_named_gz_is_gzip_and_a_bare_one_of_that_name_still_loads(tmp_path):
    svm, path = qm.load(MODEL), tmp_path / "model.qpm.gz"
    qm.save(svm, path)
    assert qm.load(path).objective_ == svm.objective_
    path.write_bytes(gzip.decompress(path.read_bytes()))
    assert qm.load(path).objective_ == svm.objective_
    path.write_bytes(gzip.compress(path.read_bytes())[:-20])
    with pytest.raises(ValueError, match="cut off"):
        qm.load(path)
