"""What a new process pays before its first answer."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.measure import report, timed

SETUP = "import numpy as np, qpmaxsum as qm; x = np.random.default_rng(0).normal(size=(5, 5, 9)); "
PROGRAMS = {
    "chains, native master": "qm.MaxSumSVM(solver='native')"
    ".fit([qm.Sample.chain(row) for row in x], x[..., 0] > 0)",
    "images, min-cut, cvxpy master": "qm.MaxSumSVM(constraint='supermodular')"
    ".fit([qm.Sample.grid(x)], [x[..., 0] > 0])",
}


def first_run() -> None:
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-c", SETUP + program]
            run = partial(subprocess.run, command, env=environment, check=True)
            first, later = timed(run, run, repeats=1, warm_up=False)
        report(f"{name}: {first} the first time, {later} afterwards, with all imports")
