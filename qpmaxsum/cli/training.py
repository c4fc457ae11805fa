"""The fits that `qpmaxsum fit` runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.base import clone

from qpmaxsum._arrays import IntArray
from qpmaxsum.cluster import Data
from qpmaxsum.io.checkpoints import fit_with_checkpoint


@dataclass
class Trainer:
    """`best` is the model to save, and `is_trial` says that it has not seen the held-out data."""

    X: Any
    y: Any
    checkpoint: Path | None
    every: float
    best: Any = None
    is_trial: bool = False
    _held: tuple[Any, Any] | None = None
    _best_score: float = -1.0
    _trial_checkpoints: list[Path] = field(default_factory=list)

    def train(self, estimator: Any, prices: list[float], holdout: float) -> None:
        """Choose C and fit. On Ctrl-C this raises, and `best` is the best model so far, if any."""
        estimator.C = self._choose_price(estimator, prices, holdout) if prices[1:] else prices[0]
        self._fit(estimator, self.X, self.y, self.checkpoint)
        is_interrupted = estimator.status_ == "interrupted"
        # A few rounds on all the data may be worse than a finished trial.
        if not (is_interrupted and self._held and estimator.score(*self._held) < self._best_score):
            self.best, self.is_trial = estimator, False
        if is_interrupted:
            raise KeyboardInterrupt

    def _choose_price(self, estimator: Any, prices: list[float], holdout: float) -> float:
        """The C that is right most often on held-out samples. The lowest wins a tie."""
        n_samples = len(self.X if self.y is None else self.y)
        if n_samples < 2:
            raise ValueError("choosing C needs two samples or more, to hold some out")
        order = np.random.default_rng(estimator.random_state).permutation(n_samples)
        n_held = min(max(round(holdout * len(order)), 1), len(order) - 1)
        held, kept = (self._part(np.sort(part)) for part in np.split(order, [n_held]))
        self._held, self.is_trial = held, True
        for price in sorted(set(prices)):
            trial, checkpoint = clone(estimator).set_params(C=price), None
            if self.checkpoint is not None:
                checkpoint = self.checkpoint.with_name(f"{self.checkpoint.name}.C={price!r}")
                self._trial_checkpoints.append(checkpoint)
            self._fit(trial, *kept, checkpoint)
            if self.best is None:
                self.best = trial
            if trial.status_ == "interrupted":
                raise KeyboardInterrupt
            if (score := trial.score(*held)) > self._best_score:
                self.best, self._best_score = trial, score
            click.echo(f"C = {price:<10g} {score:.2%} right on {n_held:,} held-out samples")
        return self.best.C

    def remove_trial_checkpoints(self) -> None:
        for path in self._trial_checkpoints:
            path.unlink(missing_ok=True)

    def _part(self, chosen: IntArray) -> tuple[Any, Any]:
        if isinstance(self.X, Data):
            return self.X._subset(chosen), None
        if isinstance(self.X, list):
            return [self.X[each] for each in chosen], [self.y[each] for each in chosen]
        return self.X[chosen], self.y[chosen]

    def _fit(self, estimator: Any, X: Any, y: Any, checkpoint: Path | None) -> None:
        if checkpoint is None:
            estimator.fit(X, y)
        else:
            if checkpoint.exists():
                click.echo(f"Resuming from {checkpoint}")
            fit_with_checkpoint(estimator, X, y, checkpoint, self.every)
