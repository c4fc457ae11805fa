"""What compiled loops need from numba, and that they run without it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.errors import NumbaError

from qpmaxsum._compiled import compiled

WITHOUT_COMPILATION = """
import numpy as np
import qpmaxsum as qm
from tests.problems import grid_problem

tables = np.random.default_rng(0).normal(size=(12, 2, 2))
chain = qm.MaxSumProblem([[3, 0], [0, 1], [2, 0]], [(0, 1), (1, 2)], np.eye(2))
for problem, oracles in (
    (chain, ["auto", "tree", "trws", "lp"]),
    (grid_problem(0, 3, -abs(np.arange(3) - np.arange(3)[:, None])), ["mincut"]),
    (grid_problem(0, 3, 5 * tables), ["search", "milp"]),
):
    for oracle in oracles:
        assert np.isclose(qm.solve(problem, oracle).value, qm.solve(problem, "exhaustive").value)
X, y = [qm.Sample.chain([[0.0], [1], [2], [3]])], [[0, 0, 1, 1]]
assert qm.MaxSumSVM(C=10).fit(X, y).score(X, y) == 1
"""


def test_the_package_works_with_numba_switched_off(request):
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", WITHOUT_COMPILATION],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


def second(values):
    return values[1:][0]


@pytest.mark.skipif("NUMBA_DISABLE_JIT" in os.environ, reason="nothing is compiled")
def test_numba_still_compiles_without_reference_counts():
    broke = (
        "numba no longer honours its internal option _nrt=False, which _compiled.py passes. "
        "Without it compiled loops count references to each slice, and are slower"
    )
    try:
        loop = compiled(second)
        assert loop(np.arange(3.0)) == 1
    except (KeyError, NameError, TypeError) as error:
        pytest.fail(f"{broke}: {error}")

    def allocate():
        return np.zeros(3).sum()

    # Allocation needs the reference counts, so it compiles only if they are back.
    try:
        compiled(allocate)()
    except NumbaError:
        return
    pytest.fail(broke)
