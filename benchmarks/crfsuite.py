"""CRFsuite, the yardstick for sequences."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pycrfsuite

from benchmarks.data import Labelled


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
