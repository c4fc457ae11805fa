"""The soundness command notices false claims, and the faults that it can find stay mended."""

from dataclasses import replace

import numpy as np
import pytest

import qpmaxsum as qm
from benchmarks.soundness import fits, problems
from benchmarks.soundness.reference import Reference
from benchmarks.soundness.watching import check
from tests.problems import random_case
from tests.reference_qp import flat_weights, tiny_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_a_few_cases_have_no_fault():
    outcomes = [check("problems", 0, number) for number in range(80)]
    outcomes += [check("fits", 0, number) for number in (1, 7, 13, 19)]
    assert [each for each in outcomes if each.fault] == []


def test_false_claims_about_a_problem_are_noticed():
    case = random_case(5)
    qualities, solution = problems.every_quality(case), qm.solve(case.problem)
    worst = np.unravel_index(qualities.argmin(), qualities.shape)
    lies = {
        "the value is": replace(solution, value=solution.value + 1e-9),
        "is below the optimum": replace(solution, upper_bound=solution.value - 1e-9),
        "called optimal": replace(solution, labels=worst, value=qualities.min()),
    }
    for message, lie in lies.items():
        assert message in problems.fault_of(lie, case, qualities)


@pytest.mark.parametrize(
    "options", [{}, {"relaxed": True}, {"constraint": "strictly_trivial"}, {"penalty": "l1"}]
)
def test_false_bounds_of_a_fit_are_noticed(options):
    X, y = tiny_data(0, n_labels=2, sizes=(3, 3, 2))
    svm = qm.MaxSumSVM(fit_intercept=False, tol=1e-6, **options).fit(X, y)
    w = np.append(flat_weights(svm), svm._fitted.weights.potentials)
    reference = Reference(X, y, 2, {"C": 1.0, **options})
    assert fits.fault_of(svm, w, reference) is None
    svm.lower_bound_ = svm.objective_ = 1.0001 * svm.objective_
    assert "lower_bound_ is" in fits.fault_of(svm, w, reference)
    svm.objective_ *= 0.9998
    assert "objective_ is" in fits.fault_of(svm, w, reference)


@pytest.mark.parametrize(
    "options",
    [{"solver": "CLARABEL"}, {"solver": "native"}, {"algorithm": "one_slack"}],
    ids=["explicit", "paged", "one_slack"],
)
def test_a_feature_that_a_kernel_rounds_away_gives_no_false_bound(options):
    X = [qm.Sample([[1e9, 1.0]]), qm.Sample([[1e9, -1.0]])]
    svm = qm.MaxSumSVM(kernel="linear", fit_intercept=False, max_iter=2, **options)
    # The second feature alone separates the two, with ½‖w‖² = ¼.
    assert svm.fit(X, [[0], [1]]).lower_bound_ <= 0.25
