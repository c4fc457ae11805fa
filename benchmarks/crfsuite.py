"""CRFsuite, the yardstick for sequences."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pycrfsuite

from benchmarks.data import Labelled, letters
from benchmarks.measure import Timing, report, timed


def letters_training(words: Labelled, **options: object) -> Callable[[], pycrfsuite.Trainer]:
    """A call that trains by L-BFGS with c2 = 1. Handing over the words is not part of it."""
    trainer = pycrfsuite.Trainer(algorithm="lbfgs", params={"c2": 1.0, **options}, verbose=False)
    for sample, labels in zip(*words, strict=True):
        pixels = [list(map(str, np.flatnonzero(letter))) for letter in sample.features]
        trainer.append(pixels, list(map(str, labels)))

    def train() -> pycrfsuite.Trainer:
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(str(Path(folder) / "model"))
        return trainer

    return train


def report_in_yardsticks(timing: Timing, target: float) -> None:
    """The yardstick Y is CRFsuite's time on fold 1 of the letters."""
    [yardstick] = timed(letters_training(letters({1})), repeats=3, warm_up=False)
    ratio = timing.median / yardstick.median
    report(f"{timing} = {ratio:.2f} Y with Y = {yardstick}, target {target} Y", ratio <= target)
