"""Sparse matrices that store an entry more than once. The entry is the sum of its repeats.

Code that is linear in the stored values needs no sum, and a checkpoint holds a hash of them as
they came. So repeats are summed only where that makes a difference, and never in place.
"""

from typing import Any

from scipy import sparse


def summed(matrix: Any) -> Any:
    """A dense or CSR matrix itself if it repeats no entry, and else a copy that does not."""
    if not sparse.issparse(matrix) or matrix.has_canonical_format:
        return matrix
    copy = matrix.copy()
    copy.sum_duplicates()
    return copy if copy.nnz < matrix.nnz else matrix


def summed_in_own_type(matrix: Any) -> Any:
    """The matrix, safe to convert to floats: in `toarray`, True + True is True, and not 2."""
    if not sparse.issparse(matrix) or matrix.dtype.kind not in "biu":
        return matrix
    rows = matrix.tocsr()
    whole = summed(rows)
    if whole is rows or (whole.astype(float) != rows.astype(float)).nnz == 0:
        return rows
    return whole
