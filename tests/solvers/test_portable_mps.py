"""CBC and GLPK read the portable form, and no file loses a coefficient."""

import gzip
import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest
from click.testing import CliRunner

import qpmaxsum as qm
from qpmaxsum.cli.export import export
from qpmaxsum.formulations import Model
from tests.problems import frustrated_triangle


@pytest.fixture(params=["cbc", "glpsol"])
def optimum_of(request, tmp_path):
    if shutil.which(request.param) is None:
        pytest.skip(f"{request.param} is not installed")

    def solve(path):
        answer = tmp_path / "answer.txt"
        answer.unlink(missing_ok=True)
        words, pattern = {
            "cbc": ([path, "solve", "solution", answer], r"Optimal - objective value (\S+)"),
            "glpsol": (["--freemps", path, "-o", answer], r"OPTIMAL\nObjective: +Obj = (\S+)"),
        }[request.param]
        subprocess.run([request.param, *words], check=True, capture_output=True)
        return float(re.search(pattern, answer.read_text())[1])

    return solve


@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_column_a_constant_and_either_sense(optimum_of, seed, tmp_path):
    rng, inf = np.random.default_rng(seed), np.inf
    bounds = [np.array([0, -inf, -inf, -4.5, 2, 3, -6]), np.array([inf, inf, -2, 7.5, inf, 3, -1])]
    whole = cp.Variable(7, name="n", integer=True, bounds=bounds)
    real, flag = cp.Variable(7, name="a_longer_name", bounds=bounds), cp.Variable(boolean=True)
    x = cp.hstack([whole, real, flag])
    sense, sign = [(cp.Maximize, -1), (cp.Minimize, 1)][seed % 2]
    constraints = {"box": cp.abs(x) <= 9.5, "sum": cp.sum(x) == 0.25, "idle": x[0] <= inf}
    model = Model(sense(rng.normal(size=15) @ x + 11), constraints)
    model.write_mps(tmp_path / "a.mps", portable=True)
    assert sign * optimum_of(tmp_path / "a.mps") == pytest.approx(model.solve().value, abs=1e-5)


@pytest.mark.parametrize(("flags", "value"), [([], -3), (["--integer"], -2)])
def test_the_command_writes_it_compressed(optimum_of, flags, value, tmp_path):
    source, out = tmp_path / "a.uai", tmp_path / "a.mps.gz"
    qm.write_uai(frustrated_triangle(), source)
    CliRunner().invoke(export, [str(source), "-o", str(out), "--portable", *flags])
    assert gzip.decompress(out.read_bytes()).endswith(b"ENDATA\n")
    assert optimum_of(out) == pytest.approx(value)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("size", [1e-300, 1e-13, 1e25, 1e300])
def test_tiny_and_huge_numbers_are_written_exactly_with_a_warning(size, portable, tmp_path):
    x = cp.Variable(2, name="x", bounds=[-2 * size, 3 * size])
    curvature = cp.quad_form(x, cp.psd_wrap(np.diag([2 * size, 1])))
    model = Model(
        cp.Minimize(curvature + 5 * size * x[0]), {"c": 6 * size * x[0] + x[1] >= 7 * size}
    )
    with pytest.warns(UserWarning, match="holds every coefficient exactly"):
        model.write_mps(tmp_path / "a.mps", portable=portable)
    written = re.findall(r"  (-?\d\S*)$", (tmp_path / "a.mps").read_text(), re.MULTILINE)
    assert {factor * size for factor in (-2, 3, 4, 5, 6, 7)} <= set(map(float, written))
