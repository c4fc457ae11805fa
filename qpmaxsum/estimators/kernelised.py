"""Training data as a kernel sees them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._checks import check_choice, check_count, check_positive
from qpmaxsum.estimators.training import Training
from qpmaxsum.model.features import with_constant
from qpmaxsum.model.kernels import NAMES, Kernel, KernelMatrix, KernelSpace

# Explicit features take an eigendecomposition of the kernel matrix, and suit every learner.
MAX_EXPLICIT_NODES, _QUICK_EXPLICIT_NODES = 3000, 200
# On more nodes than this, a user's kernel is checked on a sample of them.
_CHECKED_NODES = 500


def kernelised(estimator: Any, training: Training) -> Training:
    data, intercept = training.data, bool(estimator.fit_intercept)
    support = data.features[:, :-1] if intercept else data.features
    kernel, size = _kernel(estimator, support.shape[1]), support.shape[0]
    solver, algorithm = (
        str(estimator.solver).lower(),
        getattr(estimator, "algorithm", "cutting_plane"),
    )
    can_page = (
        algorithm == "cutting_plane"
        and solver in ("auto", "native")
        and not estimator.solver_options
        and training.constraint != "strictly_trivial"
    )
    if can_page and (solver == "native" or size > _QUICK_EXPLICIT_NODES):
        if callable(kernel.form):
            kernel.feature_map(support[:: size // _CHECKED_NODES + 1])
        matrix = KernelMatrix(
            kernel, support, data.node_start, intercept, 2**20 * estimator.cache_size
        )
        space, features = (
            KernelSpace(
                kernel, support, intercept, kernel.rounding(support, intercept), matrix=matrix
            ),
            sparse.eye_array(size, format="csr"),
        )
    elif size <= MAX_EXPLICIT_NODES:
        features, to_coefficients, neglected = kernel.feature_map(support)
        error = neglected + kernel.rounding(support, 0)
        space = KernelSpace(kernel, support, intercept, error, to_coefficients)
        features = with_constant(features) if intercept else features
    else:
        raise ValueError(
            f"with these options a kernel takes at most {MAX_EXPLICIT_NODES:,} training nodes, and "
            f"there are {size:,}: use algorithm='cutting_plane' with solver='native'"
        )
    model = replace(training.model, n_features=features.shape[1])
    return replace(training, data=replace(data, features=features), model=model, kernel_space=space)


def _kernel(estimator: Any, n_features: int) -> Kernel:
    form, gamma, coef0 = estimator.kernel, estimator.gamma, estimator.coef0
    if not callable(form):
        check_choice("kernel", form, NAMES)
    gamma = 1 / max(n_features, 1) if gamma is None else gamma
    check_positive("gamma", gamma)
    check_positive("cache_size", estimator.cache_size)
    check_count("degree", estimator.degree)
    if not isinstance(coef0, Real) or not 0 <= float(coef0) < np.inf:
        raise ValueError(f"coef0 must be finite and not negative, or there is no kernel: {coef0!r}")
    return Kernel(
        form if callable(form) else NAMES[form], float(gamma), int(estimator.degree), float(coef0)
    )
