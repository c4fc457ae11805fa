"""Kernels on node features: q_t(y) = Σ_s a_ys k(x_s, x_t), over the training nodes s."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._clock import now
from qpmaxsum._ragged import Matrix
from qpmaxsum.model.distances import dot_rounding, gaussian_error, squared_distances, squared_norms
from qpmaxsum.model.repeats import summed

NAMES = {"linear": "linear", "polynomial": "polynomial", "poly": "polynomial"}
NAMES |= {"gaussian": "gaussian", "rbf": "gaussian"}
_BLOCK_ENTRIES = 2**22
_ROUNDING = 1e-12
_HARMLESS_ERROR = 1e-8
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Kernel:
    """`form` is a name, or a function from two matrices of features to their matrix of values."""

    form: str | Callable[[Any, Any], Any]
    gamma: float
    degree: int
    coef0: float

    def __call__(self, first: Matrix, second: Matrix) -> FloatArray:
        from sklearn.metrics.pairwise import linear_kernel

        # A norm, or a user's function, may not be linear in the stored values.
        if self.form not in ("linear", "polynomial"):
            first, second = summed(first), summed(second)
        if callable(self.form):
            given = self.form(first, second)
            values = np.array(
                given.toarray() if sparse.issparse(given) else given, float, order="C"
            )
            if values.shape != (expected := (first.shape[0], second.shape[0])):
                raise ValueError(f"the kernel must return shape {expected}, not {values.shape}")
        elif self.form == "gaussian":
            values = squared_distances(first, second, self.gamma)
            with np.errstate(over="ignore"):
                values *= -self.gamma
            np.exp(values, out=values)
        else:
            values = linear_kernel(first, second)
        if self.form == "polynomial":
            base, values = self.gamma * values + self.coef0, np.ones_like(values)
            with np.errstate(over="ignore"):
                for _ in range(self.degree):
                    values *= base
        return np.ascontiguousarray(_finite(values))

    def qualities(self, features: Matrix, support: Matrix, coefficients: FloatArray) -> FloatArray:
        """The (n, K) qualities, from a block of kernel values at a time."""
        support, step = summed(support), max(_BLOCK_ENTRIES // support.shape[0], 1)
        blocks = (features[first : first + step] for first in range(0, features.shape[0], step))
        return np.concatenate([self(block, support) @ coefficients.T for block in blocks])

    def feature_map(self, support: Matrix) -> tuple[FloatArray, FloatArray, float, float]:
        """Features Φ, the matrix that turns their weights into coefficients, and two parts of
        ‖K − ΦΦᵀ‖: rounding, and the eigenvalues that are left out."""
        values, error = self._matrix_to_factor(support)
        eigenvalues, vectors = np.linalg.eigh(values)
        scale = np.abs(eigenvalues).max()
        if eigenvalues[0] < -1e-7 * scale or np.abs(values - values.T).max() > 1e-7 * scale:
            raise ValueError("the kernel is not symmetric and positive semidefinite on these data")
        kept = eigenvalues > _ROUNDING * scale
        # The decomposition is exact for a matrix that differs by rounding, in proportion to ‖K‖.
        error += float((len(values) + 16) * _EPSILON * scale)
        left_out = float(np.abs(eigenvalues[~kept]).max(initial=0))
        if not kept.any():
            return np.zeros((len(values), 1)), np.zeros((1, len(values))), error, left_out
        roots = np.sqrt(eigenvalues[kept])
        features = np.ascontiguousarray(vectors[:, kept] * roots)
        return features, (vectors[:, kept] / roots).T, error, left_out

    def _matrix_to_factor(self, support: Matrix) -> tuple[FloatArray, float]:
        """The kernel matrix, and a bound on its error beyond `rounding`.

        Checkpoints of format 1 hold a hash of features that came from scikit-learn's Gaussian
        matrix. So that they resume, that matrix is the one to factor wherever it is accurate.
        """
        from sklearn.metrics.pairwise import rbf_kernel

        values = self(support, support)
        if self.form == "gaussian":
            with np.errstate(over="ignore"):
                rough = np.ascontiguousarray(rbf_kernel(support, gamma=self.gamma))
            if (error := float(np.linalg.norm(rough - values))) <= _HARMLESS_ERROR:
                return rough, error
        return values, 0.0

    def rounding(self, support: Matrix, constant: float = 1.0) -> float:
        """A bound on the norm of the error in the computed kernel matrix plus `constant`.

        If no entry is wrong by more than e √(k_ss k_tt), that norm is at most e times the trace.
        A user's function is taken to be as accurate as a dot product.
        """
        size, relative = support.shape[0], dot_rounding(support) / 2
        if self.form == "gaussian":
            return size * (gaussian_error(summed(support), self.gamma) + _EPSILON * constant)
        if callable(self.form):
            blocks = (support[first : first + 64] for first in range(0, size, 64))
            diagonal = np.concatenate([self(block, block).diagonal() for block in blocks])
        else:
            # The products are of the stored values, and repeats of opposite signs cancel.
            diagonal = squared_norms(summed(_magnitudes(support)))
        with np.errstate(over="ignore"):
            if self.form == "polynomial":
                diagonal = (self.gamma * diagonal + self.coef0) ** self.degree
                relative *= self.degree
            return _finite(relative * float(np.abs(diagonal).sum())) + size * _EPSILON * constant


def _magnitudes(matrix: Matrix) -> Matrix:
    """`abs` would first sum a sparse matrix's repeats, in place."""
    if not sparse.issparse(matrix):
        return matrix
    return sparse.csr_array((np.abs(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _finite(values: Any) -> Any:
    if not np.isfinite(values).all():
        raise ValueError("the kernel gave a value that is not finite: scale the features")
    return values


class KernelMatrix:
    """The training nodes' kernel values plus `constant`, in pages of whole samples' rows.

    Pages are kept while they fit in `cache_bytes`. The rest are computed anew at each use.
    """

    deadline = float("inf")

    def __init__(
        self, kernel: Kernel, support: Matrix, start: IntArray, constant: float, cache_bytes: float
    ) -> None:
        self._kernel, self._support, self._constant = kernel, support, constant
        size = int(start[-1])
        whole = 8 * size**2 <= cache_bytes
        rows = size if whole else max(int(min(cache_bytes / 32, _BLOCK_ENTRIES) // size), 1)
        cuts = np.unique(np.searchsorted(start, [*range(0, size, rows), size]))
        self._start, self.page_start, self._room = (
            start,
            cuts,
            cache_bytes if whole else cache_bytes / 2,
        )
        self._cache: dict[int, FloatArray] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return KernelMatrix, (self._kernel, self._support, self._start, self._constant, 0.0)

    @contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """In this context, computing a further block after the deadline raises TimeoutError."""
        self.deadline = deadline
        try:
            yield
        finally:
            self.deadline = float("inf")

    def pages(self) -> Iterator[tuple[slice, FloatArray]]:
        """The samples of each page, and their nodes' rows."""
        for first, stop in pairwise(self.page_start.tolist()):
            page = self._cache.get(first)
            if page is None:
                page = self._compute(self._start[first], self._start[stop])
                if page.nbytes <= self._room:
                    self._cache[first], self._room = page, self._room - page.nbytes
            yield slice(first, stop), page

    def times(self, coefficients: FloatArray) -> FloatArray:
        """The (K, N) qualities that (K, N) coefficients give the training nodes."""
        if not coefficients.any():
            return np.zeros(coefficients.shape)
        return np.hstack([coefficients @ page.T for _, page in self.pages()])

    def _compute(self, first: int, stop: int) -> FloatArray:
        page = np.empty((stop - first, self._support.shape[0]))
        step = max(_BLOCK_ENTRIES // 4 // page.shape[1], 1)
        for row in range(0, len(page), step):
            if now() > self.deadline:
                raise TimeoutError
            rows = self._support[first + row : min(first + row + step, stop)]
            page[row : row + step] = self._kernel(rows, self._support) + self._constant
        return page

    def forget(self) -> None:
        """Free the cache, which a fitted model does not need."""
        self._cache, self._room = {}, 0.0


@dataclass(frozen=True)
class KernelSpace:
    """How training sees a kernel: through explicit features, or through its matrix.

    With explicit features, `to_coefficients` turns their weights into the a_ys. With a `matrix`,
    each training node has a feature of its own, and the weights are the a_ys themselves.
    `error` bounds the norm of what either misses of the true kernel matrix, and `rounding` the
    part of that which is rounding.
    """

    kernel: Kernel
    support: Matrix
    has_intercept: bool
    error: float
    rounding: float
    to_coefficients: FloatArray | None = None
    matrix: KernelMatrix | None = None

    def expansion(self, unary: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The (K, N) coefficients and the intercept that unary weights stand for."""
        if self.to_coefficients is None:
            return unary, unary.sum(axis=1) * self.has_intercept
        weights = unary[:, : len(self.to_coefficients)]
        return weights @ self.to_coefficients, unary[:, -1] * self.has_intercept

    def unary_of(self, support: Matrix, coefficients: FloatArray, intercept: FloatArray) -> Any:
        """The inverse of `expansion`, for another fit's support vectors and their coefficients.

        It is None if one of those is no training node here.
        """
        if support.shape[1] != self.support.shape[1]:
            return None
        places = {row: place for place, row in enumerate(_as_bytes(self.support))}
        found = np.array([places.get(row, -1) for row in _as_bytes(support)])
        if (found < 0).any():
            return None
        spread = np.zeros((len(coefficients), self.support.shape[0]))
        np.add.at(spread.T, found, coefficients.T)
        if self.to_coefficients is None:
            return spread
        # The rows of `to_coefficients` are orthogonal.
        lengths = np.maximum(np.sum(self.to_coefficients**2, axis=1), np.finfo(float).tiny)
        unary = spread @ self.to_coefficients.T / lengths
        return np.column_stack([unary, intercept]) if self.has_intercept else unary


def _as_bytes(matrix: Matrix) -> Iterator[bytes]:
    """Each row, in a form that is the same whether the matrix is dense or sparse."""
    rows = sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    columns = rows.indices.astype(np.int64)
    for first, stop in pairwise(rows.indptr.tolist()):
        yield columns[first:stop].tobytes() + rows.data[first:stop].tobytes()
