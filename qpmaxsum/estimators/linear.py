"""What all estimators share: fitted weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum.estimators.decoding import decode
from qpmaxsum.estimators.training import Training
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.features import Matrix
from qpmaxsum.model.parametrisation import Weights


@contextmanager
def undone_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Input that is refused, however late, must not cost the last fit."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


class LinearModel(BaseEstimator):
    """Qualities that are linear in the weights."""

    fit_intercept: bool
    n_jobs: int | None
    n_features_in_: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def _keep(self, training: Training, weights: FloatArray) -> None:
        self._model, self._has_intercept = training.model, bool(self.fit_intercept)
        self._weights, self.classes_ = training.model.expand(weights), training.classes
        for name in "_kernel", "support_vectors_", "dual_coef_":
            self.__dict__.pop(name, None)
        if (space := training.kernel_space) is not None:
            # From here on, a node's features are the qualities that the kernel gives it.
            coefficients, intercept = space.expansion(self._weights.unary)
            used = np.union1d(np.flatnonzero(coefficients.any(axis=0)), 0)
            self._kernel, self.support_vectors_ = space.kernel, space.support[used]
            self.dual_coef_, self._has_intercept = coefficients.take(used, axis=1), True
            unary = np.column_stack([np.eye(len(intercept)), intercept])
            self._weights = Weights(unary, self._weights.tables)
            self._model = replace(training.model, n_features=unary.shape[1])

    def _through_kernel(self, features: Matrix) -> Matrix:
        if not hasattr(self, "_kernel"):
            return features
        return self._kernel.qualities(features, self.support_vectors_, self.dual_coef_)

    def _feature_weights(self) -> FloatArray:
        if hasattr(self, "_kernel"):
            raise AttributeError("a kernel has dual_coef_ and support_vectors_ in place of this")
        return self._split_unary()[0]

    def _split_unary(self) -> tuple[FloatArray, FloatArray]:
        """The features' weights and the intercept, for each output."""
        check_is_fitted(self)
        unary = self._weights.unary
        return (
            (unary[:, :-1], unary[:, -1]) if self._has_intercept else (unary, np.zeros(len(unary)))
        )

    def _decode(self, data: Dataset, oracle: str) -> IntArray:
        return decode(data, self._model, self._weights, oracle, effective_n_jobs(self.n_jobs))
