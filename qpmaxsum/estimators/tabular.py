"""Input with one row of features for each sample."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from qpmaxsum.model.features import Matrix, with_constant
from qpmaxsum.model.packing import check_values


def read_rows(estimator: BaseEstimator, X: Any, intercept: bool, reset: bool) -> Matrix:
    """X as checked features. Fitting (`reset`) copies it, since the working set refers to it."""
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=np.float64,
        order="C",
        copy=reset and not intercept,
        ensure_all_finite=False,
    )
    features = sparse.csr_array(X) if sparse.issparse(X) else X
    check_values(features, np.arange(X.shape[0] + 1), owner=None)
    return with_constant(features) if intercept else features
