"""Kernel values against exact arithmetic."""

import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import qpmaxsum as qm
from qpmaxsum._clock import now
from qpmaxsum.model.kernels import Kernel, KernelMatrix

decimals = np.vectorize(Decimal, otypes=[object])


def exact(kernel, points):
    """To 300 digits."""
    x, gamma = decimals(points), Decimal(kernel.gamma)
    if kernel.form == "gaussian":
        exponents = -gamma * ((x[:, None] - x) ** 2).sum(axis=2)
        with localcontext(prec=40):
            return np.exp(+exponents)
    products = x @ x.T
    if kernel.form == "linear":
        return products
    return (gamma * products + Decimal(kernel.coef0)) ** kernel.degree


def error_norm(values, kernel, points, constant=0):
    with localcontext(prec=300):
        errors = decimals(values) - exact(kernel, points) - constant
    return np.linalg.norm(errors.astype(float), 2)


def awkward_points(seed):
    """Clusters at several distances from zero, columns of several sizes, and some zeros."""
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 2, 5, 30])
    spread = rng.choice([1, 1, 1, 3e-4, 4e4], size=width) / np.sqrt(width)
    centres = rng.choice([0, 0, 3, 20, -1e3, 1e6, 1.7e9, 1e15], size=(rng.integers(1, 4), width))
    points = centres[rng.integers(len(centres), size=12)] + spread * rng.normal(size=(12, width))
    return points * (rng.random(points.shape) > 0.2 / width) * (1e-20 if seed % 7 == 6 else 1)


def in_halves(points):
    """Each entry stored twice, with the columns running backwards."""
    rows = sparse.csr_array(points[:, ::-1])
    parts = np.repeat(rows.data / 2, 2), np.repeat(points.shape[1] - 1 - rows.indices, 2)
    return sparse.csr_array((*parts, 2 * rows.indptr), shape=points.shape)


@pytest.mark.parametrize("form", ["gaussian", "linear", "polynomial"])
@pytest.mark.parametrize("stored", [np.array, sparse.csr_array, in_halves])
def test_rounding_bounds_the_error_of_the_matrix_and_of_its_features(form, stored):
    for seed in range(21):
        points, kernel = awkward_points(seed), Kernel(form, [0.5, 1e-3, 40][seed % 3], 3, seed % 2)
        support, constant = stored(points), seed // 2 % 2
        [(_, values)] = KernelMatrix(kernel, support, np.arange(13), constant, 1e6).pages()
        bound = kernel.rounding(support, constant)
        assert error_norm(values, kernel, points, constant) <= bound <= 1e-10 * values.trace()
        features, _, *parts = kernel.feature_map(support)
        neglected = sum(parts)
        with localcontext(prec=300):
            product = decimals(features) @ decimals(features).T
        assert error_norm(product, kernel, points) <= neglected + kernel.rounding(support, 0)


def test_sparse_points_meet_dense_ones():
    kernel = Kernel("gaussian", 0.5, 3, 1)
    for points in map(awkward_points, range(8)):
        for pair in (points, in_halves(points)), (in_halves(points), points):
            assert error_norm(kernel(*pair), kernel, points) < 1e-10
        assert kernel(points, sparse.csr_array(points.shape))[:, 0] == pytest.approx(
            np.exp(-0.5 * (points**2).sum(axis=1))
        )


@pytest.mark.parametrize("gamma", [1e-300, 1e300])
def test_the_largest_features_under_any_gamma(gamma):
    points = np.array([[1e100, 0], [1e100, 1], [-1e100, 0]])
    expected = np.eye(3) if gamma > 1 else np.ones((3, 3))
    assert np.array_equal(Kernel("gaussian", gamma, 3, 1)(points, points.copy()), expected)


@pytest.mark.parametrize("offset", [0, 15, 300])
def test_features_that_were_accurate_keep_the_bits_that_checkpoints_hash(offset):
    points = np.random.default_rng(0).normal(offset, size=(40, 3))
    released = Kernel(lambda first, second: rbf_kernel(first, second, gamma=0.5), 0.5, 3, 1)
    features = Kernel("gaussian", 0.5, 3, 1).feature_map(points)[0]
    assert np.array_equal(features, released.feature_map(points)[0])


@pytest.mark.parametrize("stored", [np.array, in_halves])
@pytest.mark.parametrize("size", [60, 240])
def test_a_gaussian_fit_is_the_same_wherever_its_clusters_lie(stored, size):
    x = np.random.default_rng(0).integers(-64, 64, size=(size, 2)) / 16
    y, side = np.sin(x[:, 0]) > x[:, 1] / 4, np.arange(size)[:, None] % 2
    near, far = x + [40, 0] * side, stored(x + [1.7e9, 0] * side + [0, 3e12])
    fits = [qm.MulticlassSVM(kernel="gaussian", tol=1e-6).fit(each, y) for each in (near, far)]
    assert max(fit.lower_bound_ for fit in fits) <= min(fit.objective_ for fit in fits)
    assert fits[1].decision_function(far) == pytest.approx(
        fits[0].decision_function(near), abs=0.02
    )


def test_a_users_function_sees_no_repeated_entries():
    points = np.random.default_rng(0).normal(size=(5, 3))
    values = Kernel(rbf_kernel, 1, 3, 1)(in_halves(points), in_halves(points))
    assert values == pytest.approx(rbf_kernel(points))


def test_past_the_deadline_nothing_more_is_computed():
    points, ones = np.arange(8.0).reshape(4, 2), np.ones((1, 4))
    matrix = KernelMatrix(Kernel("linear", 1, 3, 1), points, np.arange(5), 0, 1e6)
    expected = ones @ points @ points.T
    with matrix.until(now() - 1):
        assert np.array_equal(matrix.times(0 * ones), 0 * ones)
        with pytest.raises(TimeoutError):
            matrix.times(ones)
        assert np.array_equal(pickle.loads(pickle.dumps(matrix)).times(ones), expected)
    assert np.array_equal(matrix.times(ones), expected)
