"""What release 3214898 pickled opens whole, and goes on working."""

import io
import lzma
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import qpmaxsum as qm
from tests.released import cases, pickled
from tests.released.pickled import ESTIMATORS, FOLDER, READERS, SVMS
from tests.released.test_stored_files import assert_holds

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore:the fit ended with status 'max_iter'",
)
WITH_MULTIPLIERS = [name for name in SVMS if name != "subgradient"]


class Anything:
    def __init__(self, *arguments):
        """It takes the place of each of our classes."""

    def __setstate__(self, state):
        pass


class LibrariesOnly(pickle.Unpickler):
    def find_class(self, module, name):
        is_ours = module.startswith(("qpmaxsum", "tests"))
        return Anything if is_ours else super().find_class(module, name)


def stored(name):
    """The object, and what the release read from it."""
    content = lzma.decompress((FOLDER / f"{name}.pickle.xz").read_bytes())
    try:
        LibrariesOnly(io.BytesIO(content)).load()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        pytest.skip(f"a library cannot read its own old pickle: {error!r}")
    return pickle.loads(content)


def again(made):
    return pickle.loads(pickle.dumps(made))


def with_its_functions(svm, name):
    has_constraints = name == "extra_constraints"
    return svm.set_params(extra_constraints=pickled.small_weights) if has_constraints else svm


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_opens_whole_and_survives_another_pickle(name):
    fitted, then = stored(name)
    for each in again(fitted), fitted:
        assert_holds(pickled.of_estimator(each, ESTIMATORS[name][2]), then)


@pytest.mark.parametrize("name", READERS)
def test_another_object_opens_whole_and_survives_another_pickle(name):
    made, then = stored(name)
    assert b"old_pickles" not in pickle.dumps(made)
    for each in made, again(made):
        assert_holds(READERS[name](each), then)


def test_a_joblib_file_opens_whole():
    then = stored("svm")[1]
    assert_holds(
        pickled.of_estimator(joblib.load(FOLDER / "svm.joblib.xz")[0], pickled.CHAINS), then
    )


def test_later_options_take_their_defaults():
    for old, case in zip(stored("unfitted")[0], ESTIMATORS.values(), strict=True):
        assert pickled.options(old) == pickled.options(again(cases.estimator(case)))
    assert stored("subclass")[0].fit(*pickled.CHAINS).status_ == "optimal"


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - {"callable_kernel"}))
def test_an_estimator_can_be_saved(name, tmp_path):
    fitted, then = stored(name)
    qm.save(fitted, tmp_path / "model.qpm")
    now = pickled.of_estimator(qm.load(tmp_path / "model.qpm"), ESTIMATORS[name][2])
    unsaved = "working set", "tables", "extra_duals_"
    assert_holds(now, {key: value for key, value in then.items() if key not in unsaved})


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_refit_is_that_of_a_new_estimator(name):
    case = ESTIMATORS[name]
    refitted = with_its_functions(stored(name)[0], name).fit(*case[2])
    new = cases.estimator(case).fit(*case[2])
    assert_holds(cases.plain(refitted.predict(case[2][0])), cases.plain(new.predict(case[2][0])))
    assert refitted.n_iter_ == new.n_iter_


@pytest.mark.parametrize("name", [name for name in WITH_MULTIPLIERS if name != "extra_constraints"])
def test_the_dual_tables_are_those_of_a_new_fit(name):
    case = SVMS[name]
    old, new = (
        qm.duals.polish(each) for each in (stored(name)[0], cases.estimator(case).fit(*case[2]))
    )
    assert old.objective_ == pytest.approx(new.objective_, rel=2e-6)
    if old.kernel is None and name != "l1":
        tables = qm.duals.weights(old), qm.duals.weights(new)
        if name == "supermodular":
            # Its dual is degenerate, so the families' shares of a weight are not unique.
            tables = [table.drop(columns=["margins", "supermodularity"]) for table in tables]
        pd.testing.assert_frame_equal(*tables, atol=5e-3)


@pytest.mark.parametrize("name", WITH_MULTIPLIERS)
def test_a_warm_start_has_both_bounds_from_the_first(name):
    svm, then = stored(name)
    with_its_functions(svm, name).set_params(warm_start=True).fit(*SVMS[name][2])
    # Rows over a kernel's eigenvectors carry over only on the kind of processor that made them.
    may_lose_rows = svm.kernel is not None and svm.solver != "native"
    assert (svm.status_, svm.n_iter_ <= 2 or may_lose_rows) == ("optimal", True)
    assert then["lower_bound_"] * (1 - 1e-6) <= svm.objective_ <= then["objective_"] * (1 + 1e-6)
    assert svm.lower_bound_ <= then["objective_"] * (1 + 1e-6)


def test_a_warm_start_on_a_cluster_keeps_its_rows():
    pytest.importorskip("distributed")
    svm, then = stored("on_cluster")
    pickled.on_cluster(svm.set_params(warm_start=True))
    assert svm.history_["lower_bound"].iloc[0] >= then["lower_bound_"] * (1 - 1e-9)
    assert svm.status_ == "optimal"


def test_dropped_constraints_are_never_forgotten():
    svm = stored("extra_constraints")[0]
    for use in (
        lambda: clone(svm).fit(*pickled.CHAINS),
        lambda: qm.duals.kkt(svm),
        lambda: qm.formulations.svm_primal(svm.working_set_),
    ):
        with pytest.raises(ValueError, match="dropped"):
            use()


@pytest.mark.parametrize("name", ["supermodular", "strictly_trivial"])
def test_rows_keep_their_family(name):
    rows = stored(name)[0].working_set_
    expected = rows.example == -1 if name == "supermodular" else rows.b != 0
    assert rows.family.tolist() == np.where(expected, name, "margin").tolist()


def test_recipes_are_those_of_the_saved_models(tmp_path):
    for old, path in zip(stored("recipes")[0], pickled.recipe_models(), strict=True):
        qm.save(old, tmp_path / "model.qpm")
        for each in old, qm.load(tmp_path / "model.qpm"):
            assert repr(each.recipe_) == repr(qm.load(path).recipe_)


def test_a_new_process_opens_a_pickle_and_needs_no_migration_for_its_own():
    stored("svm")
    code = """
import lzma, pickle, sys
import qpmaxsum
pickle.loads(pickle.dumps(qpmaxsum.MaxSumSVM()))
assert "qpmaxsum.estimators.old_pickles" not in sys.modules
svm, then = pickle.load(lzma.open(sys.argv[1]))
assert svm.objective_ == then["objective_"] and "cvxpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, FOLDER / "svm.pickle.xz"], check=True)


def test_a_model_with_only_the_releases_attributes_can_be_written_out(tmp_path):
    """No file holds one, since cvxpy's own pickles do not last."""
    relaxation = qm.formulations.lp_relaxation(cases.problem())
    model = qm.formulations.Model(relaxation.objective, relaxation.constraints)
    for later in vars(model).keys() - {"constraints", "_problem", "_build_seconds", "_formulas"}:
        delattr(model, later)
    again(model).write_mps(tmp_path / "model.mps")
    written = qm.formulations.Model.read(tmp_path / "model.mps")
    assert abs(written.solve().value) == pytest.approx(relaxation.solve().value)
    assert again(model).dual().solve().value == pytest.approx(relaxation.solve().value)
