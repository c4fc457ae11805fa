"""Public UAI models, beside toulbar2. Both times include reading the file."""

import subprocess
import sys
import warnings
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

import qpmaxsum as qm
from benchmarks import data
from benchmarks.measure import report

TIME_LIMIT, SHIFT = 20, 0.1

# toulbar2 keeps global state, so each model gets a process of its own.
_TOULBAR2 = """
import sys, time, pytoulbar2
solver = pytoulbar2.CFN(resolution=7, verbose=-1)
started = time.perf_counter()
solver.Read(sys.argv[1])
for pair in sys.argv[3:]:
    solver.Assign(*map(int, pair.split("=")))
labels = (solver.Solve(timeLimit=int(sys.argv[2])) or [[]])[0]
print("\\n", time.perf_counter() - started, *labels)
"""


class Answer(NamedTuple):
    value: float
    is_proved: bool
    seconds: float

    def __str__(self) -> str:
        return f"{self.value:.6f}, {'proved' if self.is_proved else 'open'}, {self.seconds:.3g} s"


def models() -> list[tuple[Path, Path | None]]:
    """Each file, with the evidence that has its name."""
    paths = [
        path for name in ("uai", "uai_hard") for path in sorted((data.FOLDER / name).iterdir())
    ]
    paths = [path for path in paths if path.suffix not in (".evid", ".txt")]
    evidence = [path.with_name(f"{path.name.split('.')[0]}.evid") for path in paths]
    return [(a, b if b.exists() else None) for a, b in zip(paths, evidence, strict=True)]


def uai() -> None:
    warnings.simplefilter("ignore", qm.OpenGapWarning)
    for model in models():
        qm.solve(qm.read_uai(*model), time_limit=0.3)
    pairs = []
    for path, evidence in models():
        started = perf_counter()
        problem = qm.read_uai(path, evidence)
        found = qm.solve(problem, time_limit=TIME_LIMIT)
        ours = Answer(found.value, found.is_optimal, perf_counter() - started)
        pairs.append((ours, theirs := _toulbar2(path, evidence, problem)))
        name = path.name.split(".")[0]
        report(f"{name}: {ours}; toulbar2 {theirs}", ours.value >= theirs.value - 1e-6)
    _, proofs, seconds = np.array(pairs).T
    means = np.exp(np.log(np.minimum(seconds, TIME_LIMIT) + SHIFT).mean(axis=1)) - SHIFT
    (own, other), ratio = proofs.sum(axis=1), means[0] / means[1]
    report(f"{own:.0f} of {len(pairs)} proved; toulbar2 {other:.0f}", bool(own > other))
    report(f"mean {means[0]:.3g} s; toulbar2 {means[1]:.3g} s; ratio {ratio:.2f}", bool(ratio <= 3))


def _toulbar2(path: Path, evidence: Path | None, problem: qm.MaxSumProblem) -> Answer:
    numbers = evidence.read_text().split()[1:] if evidence else []
    observed = [f"{a}={b}" for a, b in zip(numbers[::2], numbers[1::2], strict=False)]
    command = [sys.executable, "-c", _TOULBAR2, str(path), str(TIME_LIMIT), *observed]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *labels = map(float, output.splitlines()[-1].split())
    # Its search ends before the limit only with a proof.
    return Answer(problem.quality(labels) if labels else -np.inf, seconds < TIME_LIMIT, seconds)
