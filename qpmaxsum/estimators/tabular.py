"""Input with one row of features for each sample."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from qpmaxsum._arrays import first_masked, keeping_mask
from qpmaxsum.model.features import Matrix, with_constant
from qpmaxsum.model.packing import checked
from qpmaxsum.model.repeats import summed_in_own_type


def read_rows(estimator: BaseEstimator, X: Any, intercept: bool, reset: bool) -> Matrix:
    """X as checked features. Fitting (`reset`) copies it, since the working set refers to it."""
    if len(at := first_masked(keeping_mask(X) if isinstance(X, list | tuple) else X)) == 2:
        raise ValueError(f"sample {at[0]}: feature {at[1]} is masked; fill it in")
    X = validate_data(
        estimator,
        summed_in_own_type(X),
        reset=reset,
        accept_sparse="csr",
        dtype=np.float64,
        order="C",
        copy=reset and not intercept,
        ensure_all_finite=False,
    )
    features = sparse.csr_array(X) if sparse.issparse(X) else X
    features = checked(features, np.arange(X.shape[0] + 1), owner=None)
    return with_constant(features) if intercept else features
