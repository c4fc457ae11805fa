import gzip
import itertools
import lzma
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qpmaxsum as qm
from qpmaxsum import _files
from tests.problems import random_case

seeds = st.integers(0, 10**6)
SMALL = "MARKOV\n2\n2 3\n2\n1 0\n2 1 0\n\n2\n0.5 2\n\n6\n1 2 3 4 5 0\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uai")


def random_model(rng):
    """Factors of 0 to 4 variables in any order, with repeats, zeros and one-valued variables."""
    sizes = rng.integers(1, 4, rng.integers(1, 6))
    scopes = [rng.permutation(len(sizes))[: rng.integers(5)] for _ in range(rng.integers(7))]
    tables = [rng.integers(0, 12, sizes[scope]) / 4 for scope in scopes]
    words = ["BAYES", len(sizes), *sizes, len(scopes)]
    words += [word for scope in scopes for word in (len(scope), *scope)]
    words += [word for table in tables for word in (table.size, *table.ravel())]

    def product(labels):
        pairs = zip(scopes, tables, strict=True)
        return np.prod([table[tuple(np.array(labels)[scope])] for scope, table in pairs])

    return " ".join(map(str, words)), sizes, product


@given(seed=seeds)
def test_qualities_and_answers_are_those_of_the_product_of_factors(folder, seed):
    rng = np.random.default_rng(seed)
    text, sizes, product = random_model(rng)
    observed = {v: int(rng.integers(size)) for v, size in enumerate(sizes) if rng.random() < 0.2}
    (folder / "a.uai").write_text(text)
    problem, best = qm.read_uai(folder / "a.uai", observed), 0
    for labels in itertools.product(*map(range, sizes)):
        expected = product(labels) * all(labels[v] == value for v, value in observed.items())
        assert np.exp(problem.quality(labels)) == pytest.approx(expected)
        best = max(best, expected)
    if best > 0:
        [labels], [value] = qm.k_best(problem, 1)
        assert len(labels) == len(qm.margins(problem)) == len(sizes)
        assert product(labels) == pytest.approx(best) == np.exp(value)


@pytest.mark.filterwarnings("ignore:.*toulbar2")
@given(seed=seeds, name=st.sampled_from(["b.uai", "b.UAI.GZ", "b.LG", "b.lg.xz"]))
def test_a_written_problem_reads_back_alike(folder, seed, name):
    case = random_case(seed, forbid=0.1, max_nodes=4)
    qm.write_uai(case.problem, folder / name)
    problem = qm.read_uai(folder / name)
    for labels in case.labelings():
        assert problem.quality(labels) == pytest.approx(case.quality(labels), abs=1e-12)


def test_a_quality_that_would_overflow_asks_for_logarithms(tmp_path):
    (tmp_path / "a.uai").write_text("kept")
    with pytest.raises(ValueError, match=r"\.LG"):
        qm.write_uai(qm.MaxSumProblem([[0.0, -800.0]]), tmp_path / "a.uai")
    assert (tmp_path / "a.uai").read_text() == "kept"


def test_a_quality_that_rounding_would_drop_warns(tmp_path):
    with pytest.warns(UserWarning, match=r"e\^1e-20 is so near 1.*\.LG"):
        qm.write_uai(qm.MaxSumProblem([[0.0, 1e-20, 3.0]]), tmp_path / "a.uai")


def test_logarithms_of_any_size_are_exact_and_forbidden_ones_warn(tmp_path):
    unary = [[-1e300, 1e-300, 0.1, -np.inf, 5e-324]]
    with pytest.warns(UserWarning, match=r"toulbar2.*\.uai"):
        qm.write_uai(qm.MaxSumProblem(unary), tmp_path / "a.LG")
    assert qm.read_uai(tmp_path / "a.LG").unary.tolist() == unary


@pytest.mark.parametrize("tables", ["1 1 0 1 -1e400", "2 1 0 1 0 1 -1e308 1 -1e308"])
def test_a_logarithm_that_overflows_is_not_taken_as_forbidden(tmp_path, tables):
    (tmp_path / "a.LG").write_text(f"MARKOV 1 1 {tables}")
    with pytest.raises(ValueError, match="float"):
        qm.read_uai(tmp_path / "a.LG")


@given(seed=seeds)
def test_a_transformed_model_keeps_its_variables_and_qualities(folder, seed):
    rng = np.random.default_rng(seed)
    text, sizes, product = random_model(rng)
    (folder / "c.uai").write_text(text)
    problem = qm.read_uai(folder / "c.uai")
    moved = problem.transform(rng.normal(size=problem.label_counts[problem.edges].sum()))
    labels = rng.integers(sizes)
    assert moved.n_variables == len(sizes)
    assert np.exp(moved.quality(labels)) == pytest.approx(product(labels))


@pytest.mark.parametrize(("kind", "name"), [("zip", "ZIP"), ("gztar", "tar"), ("bztar", "bzip2")])
def test_an_archive_is_called_one(tmp_path, kind, name):
    (tmp_path / "a.uai").write_text(SMALL)
    with pytest.raises(ValueError, match=f" {name}.*unpack it"):
        qm.read_uai(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "a.uai"))


def test_untidy_text_reads_alike(tmp_path):
    text = "\ufeff\n" + SMALL.lower().replace("\n", " \r\n").replace(" ", "\t") + "end 7"
    (tmp_path / "a.Uai.Xz").write_bytes(lzma.compress(text.encode()))
    assert qm.read_uai(tmp_path / "a.Uai.Xz").quality([1, 1]) == pytest.approx(np.log(2 * 4))


@pytest.mark.parametrize(
    ("text", "best"), [("1 1 2", 2.5), ("1\n1 1 2", 2.5), ("0", 8), ("1 0", 8)]
)
def test_both_forms_of_evidence(tmp_path, text, best):
    (tmp_path / "a.uai").write_text(SMALL)
    (tmp_path / "a.evid").write_text(text)
    problem = qm.read_uai(tmp_path / "a.uai", tmp_path / "a.evid")
    assert qm.k_best(problem, 1)[1] == pytest.approx([np.log(best)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 0", "observed variable must be"),
        ("1 1 3", "value of variable 1"),
        ("2 1 0 1 1", "another value"),
        ("2\n1 0 0\n1 0 1", "one sample"),
    ],
)
def test_bad_evidence_is_named(tmp_path, text, cause):
    (tmp_path / "a.uai").write_text(SMALL)
    (tmp_path / "a.evid").write_text(text)
    with pytest.raises(ValueError, match=rf"a\.evid, line 1: .*{cause}"):
        qm.read_uai(tmp_path / "a.uai", tmp_path / "a.evid")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("MARKOV", "GRID", "line 1: found 'GRID'"),
        ("0.5", "0,5", "line 9: found '0,5'"),
        ("0.5", "-0.5", r"line 9: .* \.LG"),
        ("0.5", "nan", "line 9: found 'nan'"),
        ("0.5", "1e-400", "line 9: found '1e-400'.* float's range"),
        (" 5 0\n", "", "line 12: the file is cut off"),
        ("\n6\n", "\n5\n", "line 11: .* must be 6"),
        ("2 1 0", "2 1 1", "line 6: .* twice"),
        ("2 1 0", "2 2 0", "line 6: .* from 0 to 1"),
        ("2 3", "2 0", "line 3"),
        ("\n2\n2 3", "\n99999999999\n2 3", "line 2: .* to 50,000,000"),
        ("2 3", "40000000 40000000", "limit is 50,000,000"),
        ("2 3\n2\n1 0\n", "99999 99999\n1\n", "limit is 250,000,000"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, cause):
    (tmp_path / "a.uai").write_text(SMALL.replace(old, new))
    with pytest.raises(ValueError, match=rf"a\.uai.*{cause}"):
        qm.read_uai(tmp_path / "a.uai")


def test_the_decompressed_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_TEXT_BYTES", 1000)
    (tmp_path / "a.uai.gz").write_bytes(gzip.compress(SMALL.encode() + b" " * 1000))
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        qm.read_uai(tmp_path / "a.uai.gz")
