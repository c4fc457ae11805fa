"""Conditional random fields: the same qualities, as a distribution over labelings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import clone

from qpmaxsum._arrays import Array, FloatArray
from qpmaxsum._checks import check_choice, check_count, check_positive
from qpmaxsum._clock import deadline_after
from qpmaxsum.estimators.certified import Certified
from qpmaxsum.estimators.compatibility import check_combination, check_crf_combination
from qpmaxsum.estimators.graphs import GraphClassifier
from qpmaxsum.estimators.linear import undone_on_error
from qpmaxsum.estimators.progress import showing
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.certificate import Certificate, Primal
from qpmaxsum.learning.counting import count, with_start_feature
from qpmaxsum.learning.likelihood import LOSSES, SmoothObjective, minimise, offer_log_optimum
from qpmaxsum.learning.task import Task
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.packing import ColumnNames, as_samples, pack
from qpmaxsum.model.samples import Sample
from qpmaxsum.oracles.sum_product import SumProduct


class MaxSumCRF(GraphClassifier, Certified):
    """Minimise ½‖w‖² + C Σ_j loss_j under p(y | x) ∝ exp F(x, y), on forests and small graphs.

    Args:
        C: The price of the loss. CRFsuite's c2 is 1/(2C).
        loss: "log" is log Σ_y exp F(y) − F(y*). "softmax_margin" adds L(y*, y) to each F(y).
            "risk" is Σ_y p(y | x) L(y*, y). It is not convex, so the fit starts from the log
            loss's optimum, and ends "converged" at a stationary point, with a lower bound of 0.
            "joint" is −log p(x, y*) for chains with one-hot features: a hidden Markov model, from
            counts plus 1/C. Its objective has no norm and no C, and `intercept_` is the first
            label's log probability.
        tol: The relative gap to stop at. For "risk", the limit of ½‖gradient‖²/objective.

    The other arguments and the attributes are those of `MaxSumSVM`. `predict` gives the most
    probable labeling.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        loss: str = "log",
        pairwise: str | None = "full",
        fit_intercept: bool = True,
        labels: Sequence[Any] | None = None,
        cost: ArrayLike | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        oracle: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 5000,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int | str = "auto",
    ) -> None:
        self.C = C
        self.loss = loss
        self.pairwise = pairwise
        self.fit_intercept = fit_intercept
        self.labels = labels
        self.cost = cost
        self.class_weight = class_weight
        self.oracle = oracle
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array) -> Self:
        """Train by L-BFGS until the gap is closed. Ctrl-C or a limit keeps the best model so far.

        Warns:
            ConvergenceWarning: If `status_` is neither "optimal" nor "converged".
        """
        deadline = deadline_after(self.time_limit)
        with undone_on_error(self):
            training = self._training(X, y)
            if self.loss == "joint":
                return self._count(training)
            task = training.task(self.C, effective_n_jobs(self.n_jobs))
            objective, start = SmoothObjective(task, self.loss), np.zeros(task.model.size)
        if self.warm_start and getattr(self, "_model", None) == task.model:
            start = task.model.contract(self._weights)
        first = Primal(start, objective.value(start))
        bounds = Certificate(first, task.initial(), self.tol, self.max_iter, deadline)
        try:
            with showing(self.verbose) as show:
                if self.loss == "risk" and not start.any():
                    offer_log_optimum(objective, bounds)
                minimise(objective, bounds, show)
        except KeyboardInterrupt:
            pass
        self._certify(training, bounds)
        self._is_joint = False
        self._warn_unless_done(bounds, stacklevel=3)
        return self

    def predict_marginals(self, X: Sequence[Sample]) -> list[FloatArray]:
        """p(y_t = k | x) for each sample, in its shape with a last axis over `classes_`."""
        samples = as_samples(X)
        data, parts = self._pack(samples), []
        for batch in data.batches(self._model):
            oracle = SumProduct(batch.graphs, batch.samples.start)
            parts.append(oracle.marginals(*batch.qualities(self._weights)).nodes)
        by_sample = np.split(np.concatenate(parts), len(self.classes_) * data.node_start[1:-1])
        return [own.reshape(*s.shape, -1) for own, s in zip(by_sample, samples, strict=True)]

    def _training(self, X: Any, y: Any) -> Training:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_choice("loss", self.loss, (*LOSSES, "joint"))
        check_crf_combination(self)
        training = self._read(X, y)
        check_combination(self, training)
        return training

    def _local_task(self, X: Any, y: Any) -> Task:
        return clone(self)._training(X, y).task(self.C, 1)

    def _count(self, training: Training) -> Self:
        data = training.data
        data = replace(data, features=data.features[:, : self.n_features_in_])
        data = replace(data, features=with_start_feature(data))
        self._weights, self.objective_ = count(
            data, training.truth, len(training.classes), 1 / self.C
        )
        self._model, self.classes_ = data.parametrisation(len(training.classes)), training.classes
        self._has_intercept = self._is_joint = True
        self.lower_bound_, self.status_, self.n_iter_, self._history = 0.0, "converged", 0, []
        return self

    def _pack(self, samples: list[Sample]) -> Dataset:
        if not getattr(self, "_is_joint", False):
            return super()._pack(samples)
        data = pack(
            samples,
            intercept=False,
            widths=(self.n_features_in_, 1),
            names=ColumnNames.of_model(self),
        )
        return replace(data, features=with_start_feature(data))
