import re
import subprocess
import sys

from click.testing import CliRunner
from PIL import Image

from qpmaxsum.cli.main import main


def test_the_demo_beats_its_baseline_and_draws_it(tmp_path):
    result = CliRunner().invoke(main, ["demo", "--out", tmp_path / "demo.png"])
    assert result.exit_code == 0, result.output
    assert "generated" in result.stdout
    baseline, max_sum = map(float, re.findall(r"Test error, .*: ([\d.]+)%", result.stdout))
    assert max_sum < baseline / 5
    with Image.open(tmp_path / "demo.png") as picture:
        assert picture.format == "PNG"


def test_an_error_is_one_line(tmp_path):
    result = CliRunner().invoke(main, ["demo", "--solver", "none", "--out", tmp_path / "a.png"])
    assert result.exit_code == 1
    assert re.fullmatch(r"Error: solver='none' is not one of .*\n", result.stderr)


def test_help_needs_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "qpmaxsum", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in result.stdout
    assert not re.search("cvxpy|numba|sklearn", result.stderr)
