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


TINY_FITS = """
import hashlib
import numpy as np
from numba.core import event
from scipy import sparse
import qpmaxsum as qm
from qpmaxsum import _compiled

_compiled._Interpreter.seconds_left = {seconds}
rng = np.random.default_rng(0)
x, y = rng.normal(size=(4, 4, 20)) * 10.0 ** rng.integers(-1, 2, 20), rng.integers(3, size=(4, 4))
fits = [
    (qm.MaxSumSVM(10), map(qm.Sample.chain, x[..., :3]), y),
    (qm.MaxSumSVM(penalty="l1"), (qm.Sample.chain(sparse.csr_array(own[:, :3])) for own in x), y),
    (qm.MaxSumSVM(constraint="supermodular"), [qm.Sample.grid(x[..., :3])], [y]),
    (qm.MaxSumSVM(), map(qm.Sample.chain, x.astype(np.float32)), y),
]
with event.install_recorder("numba:compile") as compiles:
    for svm, X, labels in fits:
        svm.set_params(solver="native", tol=1e-2).fit(list(X), labels)
        print(hashlib.sha256(svm.unary_coef_.tobytes()).hexdigest(), svm.lower_bound_.hex())
print(*{{each.data["dispatcher"].__name__ for _, each in compiles.buffer}})
"""


@pytest.mark.skipif("NUMBA_DISABLE_JIT" in os.environ, reason="nothing is compiled")
def test_tiny_fits_wait_for_no_compiler_and_give_the_same_bits(tmp_path):
    def run(seconds, **environment):
        command = [sys.executable, "-c", TINY_FITS.format(seconds=seconds)]
        output = subprocess.check_output(command, env=os.environ | environment, text=True)
        return output.split("\n")[:-1]

    *interpreted, loops = run(1000, NUMBA_CACHE_DIR=str(tmp_path))
    assert loops == "_long_dot"
    assert interpreted == run(0)[:-1]
