"""Studies take an oracle as a plain function, and the warm-started masters by name."""

import numpy as np

import qpmaxsum as qm
from qpmaxsum.study import Instance, Solver, Study

TRIANGLE = qm.MaxSumProblem(np.eye(3)[:, :2], [(0, 1), (1, 2), (0, 2)], 1 - np.eye(2))


def test_a_function_of_one_argument_is_an_oracle(run_bare):
    def exact(problem):
        best = qm.solve(problem, "exhaustive")
        return qm.Bounded(best.labels, best.value)

    def boasting(problem):
        return qm.Bounded([1, 1, 1], problem.quality([1, 1, 1]))

    solvers = [
        Solver("exact", exact),
        Solver("boasting", boasting),
        Solver("zeros", lambda p: [0] * 3),
    ]
    table = run_bare(Study([Instance("triangle", TRIANGLE)], solvers, repeats=1)).table
    table = table[table.status != "not_applicable"]
    assert set(table.formulation) == {"labeling"}
    outcomes = table.set_index("solver")[["claimed", "verified"]].apply(tuple, axis=1).to_dict()
    assert outcomes == {"exact": (True, True), "boasting": (True, False), "zeros": (False, False)}


def test_a_warm_master_runs_beside_its_explicit_model(run_bare):
    study = Study([Instance.generated("problem4", 4)], ["HIGHS", "HIGHS-WARM"], repeats=1)
    table = run_bare(study).table
    assert table.verified.all()
    assert table[table.formulation == "cutting_plane"].method.tolist() == ["HIGHS", "HIGHS-WARM"]
    assert table[table.formulation == "replay_warm"].solver.tolist() == ["HIGHS"]
