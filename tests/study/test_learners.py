"""The learners in a study, and their traces."""

import json

import pandas as pd
import pytest

import qpmaxsum as qm
from qpmaxsum.study import Instance, Results, Study
from tests.reference_qp import enumerated_optimum, frustrated_data, tiny_data


def test_traces_measure_the_distance_from_the_enumerated_optimum(run_bare, tmp_path):
    X, y = tiny_data(0, "chain")
    solvers = ["one_slack", "frank_wolfe", "subgradient", "crf_softmax_margin"]
    instance = Instance("=chains", (qm.MaxSumSVM(0.1), X, y))
    study = Study([instance], solvers, tolerances=1e-2, verify_tolerance=1e-2, repeats=1)
    results = run_bare(study, tmp_path)
    table, traces = results.table.set_index("solver"), results.traces()
    assert table.verified.to_dict() == {name: name != "subgradient" for name in solvers}
    optima = pd.Series(enumerated_optimum(X, y, 0.1), solvers)
    crf = qm.MaxSumCRF(0.1, loss="softmax_margin")
    optima["crf_softmax_margin"] = qm.formulations.log_loss(crf, X, y).solve().value
    for solver, own in traces.groupby("solver"):
        distance = 1 - optima[solver] / table.objective[solver]
        assert own.distance.iloc[-1] == pytest.approx(distance, abs=1e-6)
        assert own["round"].iloc[-1] == table.iterations[solver]
        assert own.oracle_calls.is_monotonic_increasing
        assert (own.distance <= own.gap + 1e-6).all()

    for name in "distance_against_time", "distance_against_oracle_calls":
        assert [len(ax.lines) for ax in results.figure(name).axes] == [3, 1]
    assert pd.read_csv(tmp_path / "traces.csv").instance.tolist() == ["'=chains"] * len(traces)

    # A folder whose runs have no traces is of the same format.
    for path in (tmp_path / "runs").iterdir():
        row = json.loads(path.read_text())
        path.write_text(json.dumps({key: row[key] for key in row.keys() - {"trace"}}))
    assert Results(tmp_path).traces().empty
    with pytest.raises(ValueError, match="no run"):
        Results(tmp_path).figure("distance_against_time")


def test_runs_of_one_formulation_share_an_objective(run_bare):
    instance = Instance("chains", (qm.MaxSumSVM(0.1), *tiny_data(0, "chain")))
    solvers = ["crf_log", "crf_softmax_margin", "one_slack", "smo"]
    table = run_bare(Study([instance], solvers, tolerances=1e-4, repeats=1)).table
    objectives = table.groupby("formulation").objective
    assert table.verified.all()
    assert (objectives.max() <= 1.001 * objectives.min()).all()


def test_a_learner_declines_what_it_cannot_take(run_bare):
    instance = Instance("loopy", (qm.MaxSumSVM(), *frustrated_data()))
    [row] = run_bare(Study([instance], ["smo"])).table.itertuples()
    assert row.status == "not_applicable"
    assert "relaxed=True" in row.reason


def test_a_study_file_names_learners(tmp_path):
    text = 'solvers = ["SMO", "crf_log"]\n[[instances]]\nfamily = "learners"\nsizes = [4]'
    (tmp_path / "a.toml").write_text(text)
    runs = Study.from_toml(tmp_path / "a.toml")._runs()
    assert [(run.trial.name, run.solver.method) for run in runs] == [
        ("optimiser", "smo"),
        ("log_loss", "crf_log"),
    ]
