"""Files give the model that they describe, or an error that names the cause."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from benchmarks import data
from qpmaxsum import _files
from qpmaxsum.formulations import Model
from tests.solvers.random_models import KINDS, lagrangian_bound, random_model

# The optimum is 3·3 + 2·2.5 + 10 = 24, and 24.5 if tables need not be whole.
MPS = """NAME shop
OBJSENSE
    MAX
ROWS
 N profit
 L wood
 G orders
COLUMNS
 M 'MARKER' 'INTORG'
 tables profit 3 wood 1
 tables orders 1
 M 'MARKER' 'INTEND'
 größe profit 2 wood 1
RHS
 rhs wood 5.5 orders 1
 rhs profit -10
RANGES
 range orders 2.5
BOUNDS
 UP bound tables 1e30
 UP bound größe 4
ENDATA
"""
LP = """\\ a shop
Maximize
 profit: 3 tables + 2 größe + 10
Subject To
 wood: tables + größe <= 5.5
 orders: tables <= 3.5
Bounds
 größe <= 4
General
 tables
End
"""
QP = {
    "P": sparse.csc_array([[2.0, 1], [1, 2]]),
    "q": np.uint8([0, 0]),
    "r": 4,
    "A": np.ones((1, 2)),
}
QP |= {"l": 2, "u": 1e20}


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Model.read(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mps", MPS),
        ("größe 1.QPS", "\ufeff" + MPS.replace("\n", " \r\n")),
        ("a.mps", MPS.replace("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE")),
        ("a.mps", "*SENSE:Maximize\n" + MPS.replace("OBJSENSE\n    MAX\n", "")),
        ("a.MPS.GZ", gzip.compress(MPS.encode())),
        ("a.mps.bz2", bz2.compress(MPS.encode())),
        ("a.Lp.xz", lzma.compress(LP.encode())),
        ("a.lp", LP.replace("\n", "\r")),
    ],
    ids=range(8),
)
def test_sense_constant_integers_ranges_and_names_are_kept(name, content, tmp_path, capfd):
    model = read(tmp_path, name, content)
    form = model.standard_form()
    assert model.solve().value == pytest.approx(24)
    assert (list(form.columns), form.inequalities[:2]) == (["tables", "größe"], ["wood", "orders"])
    assert (form.is_integer.tolist(), form.ub.tolist()) == ([True, False], [np.inf, 4])
    assert capfd.readouterr() == ("", "")


def test_the_names_pass_to_the_dual_and_to_an_export(tmp_path):
    model = read(tmp_path, "a.lp", LP.replace("General\n tables\n", ""))
    form = model.dual().standard_form()
    assert list(form.columns) == ["wood", "orders", "x_upper[größe]"]
    assert list(form.inequalities) == ["tables", "größe"]
    read(tmp_path, "a.mps", MPS.replace("wood", "Obj")).write_mps(tmp_path / "b.mps.xz")
    again = Model.read(tmp_path / "b.mps.xz")
    assert list(again.standard_form().inequalities) == ["_Obj", "orders", "orders.2"]
    assert again.solve().value == pytest.approx(24)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_an_exported_model_reads_back(seed, kind, tmp_path):
    model = random_model(seed, kind)
    model.write_mps(tmp_path / "a.qps")
    value = Model.read(tmp_path / "a.qps").problem.solve("CLARABEL")
    assert value == pytest.approx(model.problem.solve("CLARABEL"), abs=1e-5)


def test_no_number_is_lost_in_silence(tmp_path):
    text = LP.replace("3 tables", "3e25 tables").replace("tables +", "tables + 1e-11 a + 1e22 b +")
    form = read(tmp_path, "a.lp", text).standard_form()
    assert (form.q[0], *form.G.toarray()[0, 1:3]) == (-3e25, 1e-11, 1e22)
    with pytest.warns(UserWarning, match="read as zero"):
        read(tmp_path, "a.mps", MPS.replace("wood 1", "wood 1e-13"))
    with pytest.warns(UserWarning, match="read as no limit"):
        read(tmp_path, "a.mps", MPS.replace("1e30", "1e25"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", MPS, "must end in .mps"),
        ("a.mps", MPS[:-20], "cannot read"),
        ("a.mps", MPS.replace("5.5", "5,5"), "5,5"),
        ("a.mps", MPS.replace("tables orders 1", "tables wood 7"), "duplicate"),
        ("a.mps", MPS.replace("größe 4", "größe -4"), "größe: its lower bound 0 is above"),
        ("a.mps", MPS.replace("UP bound größe", "SC bound größe"), "semi-continuous"),
        ("a.mps", MPS.replace("ENDATA", "QUADOBJ\n größe größe 1\nENDATA"), "not concave"),
        ("a.mps", MPS.encode("utf-16"), "UTF-8"),
        ("a.mps", gzip.compress(MPS.encode()), "compressed with gzip"),
        ("a.mps.bz2", MPS, "damaged"),
        ("a.lp", LP.replace("tables <= 3.5", "tables + 1 <= 3.5"), "constant on the left"),
        ("a.lp", LP.replace("5.5", "größe"), r"a\.lp:5"),
        ("a.lp", "", "no variables"),
        ("a.mat", MPS, "no MATLAB file"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name, content, message, tmp_path, capfd):
    with pytest.raises(ValueError, match=message) as caught:
        read(tmp_path, name, content)
    assert name in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_matlab_file(tmp_path):
    savemat(tmp_path / "a.mat", QP)
    model = read(tmp_path, "a.MAT.gz", gzip.compress((tmp_path / "a.mat").read_bytes()))
    assert list(model.constraints) == ["at_least"]
    assert model.solve().value == pytest.approx(3 + 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": [[1, 2], [2, 1]]}, "not convex"),
        ({"P": [[1e12, 0], [0, -1e-9]]}, "not convex"),
        ({"P": [[2, 1], [0, 2]]}, "triangular"),
        ({"q": [1, 2, 3]}, "do not fit"),
        ({"q": [1, np.nan]}, "NaN"),
        ({"l": np.nan}, "no number meets"),
        ({"u": "many"}, "real numbers"),
        ({"A": None}, "lacks A"),
        ({"A": np.zeros((100, 100))}, "limit of 2,000 bytes"),
    ],
)
def test_a_bad_matlab_file_is_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_TEXT_BYTES", 2000)
    arrays = {name: array for name, array in (QP | change).items() if array is not None}
    savemat(tmp_path / "a.mat", arrays, do_compression=True)
    with pytest.raises(ValueError, match=message):
        Model.read(tmp_path / "a.mat")


def test_the_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_TEXT_BYTES", 2000)
    with pytest.raises(ValueError, match="limit of 2,000 bytes"):
        read(tmp_path, "a.mps.gz", gzip.compress((MPS + "\n" * 2000).encode()))


# Published optima of the Maros-Mészáros and Netlib sets, and of one of HiGHS's tests.
OPTIMA = {
    "HS21.mat": -99.96,
    "HS118.mat": 664.82045,
    "HS268.mat": 0,
    "GENHS28.mat": 0.9271737,
    "QAFIRO.mat": -1.5907818,
    "QPCBLEND.mat": -0.0078425,
    "DUAL1.mat": 0.035013,
    "CVXQP1_S.mat": 11590.718119,
    "afiro.mps": -464.753143,
    "adlittle.mps": 225494.963,
    "e226.mps": -11.638929,
    "qjh.mps": -5.25,
}


def standard_problem(name):
    path = data.FOLDER / "standard_problems" / name
    if not path.exists():
        pytest.skip("the standard problems are absent")
    return Model.read(path)


@pytest.mark.parametrize("name", OPTIMA)
def test_a_standard_problem_its_dual_and_the_duals_dual(name):
    model = standard_problem(name)
    # Solvers measure their gap without the constant, which in HS268 cancels the rest.
    room = 1e-6 + 1e-8 * abs(model.standard_form().r)
    dual, optimum = model.dual(), pytest.approx(OPTIMA[name], rel=1e-6, abs=room)
    for each in model, dual.dual():
        assert each.solve().value == optimum
    result = dual.solve()
    assert result.value == optimum
    assert lagrangian_bound(model, result.primal) == pytest.approx(OPTIMA[name], rel=1e-5, abs=1e-4)


@pytest.mark.filterwarnings("ignore::qpmaxsum.formulations.SolverWarning")
def test_the_integer_and_the_infeasible_standard_problem():
    integer, infeasible = standard_problem("flugpl.mps"), standard_problem("woodinfe.mps")
    assert integer.solve().value == pytest.approx(1_201_500)
    with pytest.raises(ValueError, match="is integer"):
        integer.dual()
    assert (infeasible.solve().status, infeasible.dual().solve().status) == (
        "infeasible",
        "unbounded",
    )
