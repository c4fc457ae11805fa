"""Our verdicts on the QPs of cutting-plane fits, against the residuals that qpsolvers computes."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import qpsolvers

from benchmarks.measure import report
from qpmaxsum._clock import now
from qpmaxsum.qp.working_set import WorkingSet
from qpmaxsum.study import Instance, Solver, Study
from qpmaxsum.study.trials import TRIALS
from qpmaxsum.study.trials.replay import sequence_of

INSTANCES = {"problem4": 30, "problem5": 30, "problem6": 10, "problem5_images": 10}
SOLVERS, ASKED, CHECKED = ("CLARABEL", "HIGHS", "OSQP", "SCS"), (1e-6, 1e-4, 1e-2), 1e-4


def verdicts() -> None:
    """Each solver solves each QP once, and both sides judge that one answer."""
    rows, distances = [], []
    for family, size in INSTANCES.items():
        instance = Instance.generated(family, size, formulations=["cutting_plane"])
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            Study([instance]).export(folder)
            files = pd.read_csv(Path(folder, "index.csv")).file
            for file, working_set in zip(files, sequence_of(instance.problem), strict=True):
                problem = qpsolvers.Problem.load(f"{folder}/{file}.npz")
                optimum = qpsolvers.solve_problem(problem, "clarabel").obj
                distances.append(abs(optimum / working_set.lower_bound - 1))
                rows += _judged(working_set, problem)
    worst = max(distances)
    report(f"{len(distances)} QPs: qpsolvers' optima are ours to {worst:.1e}", worst < 1e-5)
    table = pd.DataFrame(rows)
    for check in "replay", "model":
        print(f"\n  The check of {check}:")
        kinds = table.apply(_kind, axis=1, args=(check,)).rename("verdict")
        print(pd.crosstab(kinds, table.asked).to_string())


def _kind(run: pd.Series, check: str) -> str:
    we_pass = run[check] <= CHECKED
    if we_pass == (run.theirs <= CHECKED):
        return "both pass" if we_pass else "both fail"
    if we_pass and run.relative <= CHECKED:
        return "only we pass: the residuals are small beside their terms"
    if not we_pass and run.least_multiplier < -CHECKED:
        return "only qpsolvers passes: a multiplier is negative"
    side = "only we pass" if we_pass else "only qpsolvers passes"
    return f"{side}: error {run[check]:.1e}, against its relative {run.worst} {run.relative:.1e}"


def _judged(working_set: WorkingSet, problem: qpsolvers.Problem) -> Iterator[dict[str, object]]:
    primal, model = TRIALS["primal"], TRIALS["model"]
    given = model.prepare(primal.build(working_set), 10, CHECKED)
    qp = given.form
    for solver in SOLVERS:
        for asked in ASKED:
            answer = primal.solve(working_set, Solver(solver), asked, now() + 10).answer
            x, z = qp.columns.join(answer.primal), qp.multipliers(answer.dual)[0]
            theirs = qpsolvers.Solution(problem, found=True, x=x, z=z)
            errors = [theirs.primal_residual(), theirs.dual_residual(), theirs.duality_gap()]
            terms = qp.G @ x, qp.P @ x + qp.q, qp.value(x)
            relative = np.divide(errors, [np.abs(each).max(initial=1) for each in terms])
            yield {
                "asked": asked,
                "replay": primal.check(working_set, answer).error,
                "model": model.check(given, answer).error,
                "theirs": max(errors),
                "relative": relative.max(),
                "worst": ("primal residual", "dual residual", "gap")[relative.argmax()],
                "least_multiplier": z.min(),
            }
