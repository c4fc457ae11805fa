"""What all estimators share: fitted weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum.estimators.decoding import decode
from qpmaxsum.estimators.training import Training
from qpmaxsum.model.dataset import Dataset


@contextmanager
def undone_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Input that is refused, however late, must not cost the last fit."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class LinearModel(BaseEstimator):
    """Qualities that are linear in the weights."""

    fit_intercept: bool
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def _keep(self, training: Training, weights: FloatArray) -> None:
        self._model, self._has_intercept = training.model, bool(self.fit_intercept)
        self._weights, self.classes_ = training.model.expand(weights), training.classes

    def _split_unary(self) -> tuple[FloatArray, FloatArray]:
        """The features' weights and the intercept, for each output."""
        check_is_fitted(self)
        unary = self._weights.unary
        return (
            (unary[:, :-1], unary[:, -1]) if self._has_intercept else (unary, np.zeros(len(unary)))
        )

    def _decode(self, data: Dataset, oracle: str) -> IntArray:
        return decode(data, self._model, self._weights, oracle, effective_n_jobs(self.n_jobs))
