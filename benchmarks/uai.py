"""Public UAI models, beside toulbar2. Both times include reading the file."""

import subprocess
import sys
import warnings
from pathlib import Path
from time import perf_counter

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report

TIME_LIMIT = 60
# Found by toulbar2.
OPTIMA = {
    "simple5.uai": 10.982467,
    "Segmentation_11.uai": -56.036789,
    "ObjectDetection_28.uai": -200.326828,
    "pdb1akg.uai": -6.048465,
    "pdb2fdn.uai": -49.203318,
    "ChestClinic.uai": -1.236627,
    "Segmentation_11_K21.uai.gz": -312.759665,
    "GeomSurf-7-gm256.uai.xz": -1078.429931,
    "Grids_11.uai": 387.894789,
    "1cb6.LG.xz": 132.405304,
    "DBN_11.uai": 133.464195,
}
# The models whose LP relaxation is known to be tight.
TIGHT = list(OPTIMA)[:5]

# toulbar2 keeps global state, so each model gets a process of its own.
_TOULBAR2 = """
import sys, time, pytoulbar2
solver = pytoulbar2.CFN(resolution=7, verbose=-1)
started = time.perf_counter()
solver.Read(sys.argv[1])
labels = (solver.Solve(timeLimit=int(sys.argv[2])) or [[]])[0]
print("\\n", time.perf_counter() - started, *labels)
"""


def uai() -> None:
    warnings.simplefilter("ignore", qm.OpenGapWarning)
    for name in "Grids_11.uai", "ChestClinic.uai", "Segmentation_11.uai":
        qm.solve(qm.read_uai(data.FOLDER / "uai" / name))
    for name, optimum in OPTIMA.items():
        started = perf_counter()
        problem = qm.read_uai(data.FOLDER / "uai" / name)
        solution = qm.solve(problem, time_limit=TIME_LIMIT)
        seconds = perf_counter() - started
        proof = "proved" if solution.is_optimal else f"bound {solution.upper_bound:.6f}"
        report(
            f"{name}: {solution.value:.6f}, {proof}, {seconds:.3g} s; "
            f"toulbar2 {_toulbar2(data.FOLDER / 'uai' / name, problem)}",
            abs(solution.value - optimum) < 1e-6 and (solution.is_optimal or name not in TIGHT),
        )


def _toulbar2(path: Path, problem: qm.MaxSumProblem) -> str:
    command = [sys.executable, "-c", _TOULBAR2, str(path), str(TIME_LIMIT)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *labels = map(float, output.splitlines()[-1].split())
    # Its search ends before the limit only with a proof.
    proved = seconds < TIME_LIMIT
    value = f"{problem.quality(labels):.6f}" if labels else "no labeling"
    return f"{value}, {'proved' if proved else 'not proved'}, {seconds:.3g} s"
