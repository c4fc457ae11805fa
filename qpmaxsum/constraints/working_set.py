"""The rows that the restricted QP keeps, and their multipliers."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray, frozen, segment_maxima
from qpmaxsum.constraints.examples import Examples
from qpmaxsum.constraints.rows import HARD, Rows

FAMILIES = ("margin", "supermodular", "strictly_trivial")
MARGIN, SUPERMODULAR, STRICTLY_TRIVIAL = range(len(FAMILIES))


class WorkingSet:
    """Rows of the QP [26], with a feasible point α of its dual [27].

        minimise   ½‖w‖² + Σ_j C_j ξ_j
        subject to ⟨w, z_i⟩ ≥ b_i          for each hard row
                   ⟨w, z_i⟩ ≥ b_i − ξ_j    for each row of example j

    Rows are sorted by example, with the hard ones first. An example's first row is z = 0, b = 0,
    which says ξ_j ≥ 0. A fit leaves its own in `working_set_`. A working set never changes.

    Args:
        z: The rows, as a dense or sparse (rows, weights) array. Zero rows are added.
        b: Their right sides.
        example: Each row's example, counted from 0, or −1 for a hard row.
        C: The price of slack: one number, or one for each example.
    """

    def __init__(
        self, z: ArrayLike | sparse.sparray, b: ArrayLike, example: ArrayLike, C: ArrayLike = 1.0
    ) -> None:
        matrix, sides = sparse.csr_array(z, dtype=float), np.asarray(b, dtype=float)
        owner, prices = np.asarray(example), np.array(C, dtype=float)
        if matrix.ndim != 2 or not sides.shape == owner.shape == matrix.shape[:1]:
            raise ValueError("z must be a matrix, with an entry of b and of example for each row")
        if not (np.isfinite(matrix.data).all() and np.isfinite(sides).all()):
            raise ValueError("z and b must be finite")
        if owner.dtype.kind not in "iu" or owner.min() < HARD or owner.max() == HARD:
            raise ValueError("example must hold whole numbers from -1, and not only -1")
        if prices.ndim == 0:
            prices = np.full(owner.max() + 1, prices)
        if len(prices) <= owner.max() or not ((prices >= 0) & (prices < np.inf)).all():
            raise ValueError("C must be a finite number ≥ 0, or one for each example")
        given = Rows.of(MARGIN, matrix, sides, owner)
        given = given[np.flatnonzero(~given.is_zero)]
        vars(self).update(vars(self._start(Examples(prices), matrix.shape[1], [given])))

    @classmethod
    def _of(
        cls, examples: Examples, rows: Rows, multipliers: FloatArray, serial: IntArray
    ) -> "WorkingSet":
        """`serial` tells a row from its example's others, and is higher for later rows."""
        new = cls.__new__(cls)
        new._examples, new._rows, new._alpha, new._serial = examples, rows, multipliers, serial
        return new

    _examples: Examples
    _rows: Rows
    _alpha: FloatArray
    _serial: IntArray
    # What a user's constraints add to the dual objective, and their multipliers.
    _extra_gain = 0.0
    _extra_duals: tuple[Any, ...] = ()

    @classmethod
    def _start(cls, examples: Examples, n_weights: int, rows: list[Rows]) -> "WorkingSet":
        """`rows`, and the zero rows, which take all the multipliers: so w = 0."""
        count = len(examples.C)
        blank = sparse.csr_array((count, n_weights))
        zeros = Rows.of(MARGIN, blank, 0.0, np.arange(count))
        start = cls._of(examples, zeros, examples.C.copy(), np.zeros(count, dtype=np.int64))
        return start._updated(np.ones(count, dtype=bool), Rows.join(rows)) if rows else start

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def z(self) -> sparse.csr_array:
        """The rows, written out as a sparse (rows, weights) matrix."""
        if self._examples.kernel is not None:
            raise ValueError("this kernel's features are implicit: fit with a cvxpy solver for z")
        return self._examples.written_out(self._rows).copy()

    @property
    def b(self) -> FloatArray:
        """Each row's right side. For a margin row, that is its rival labeling's loss."""
        return frozen(self._rows.b)

    @property
    def example(self) -> IntArray:
        """Each row's example, or −1 for a hard row."""
        return frozen(self._rows.example)

    @property
    def C(self) -> FloatArray:
        """Each example's price of slack."""
        return frozen(self._examples.C)

    @property
    def multipliers(self) -> FloatArray:
        """α ≥ 0. Example j's sum to C_j."""
        return frozen(self._alpha)

    @property
    def weights(self) -> FloatArray:
        """Σ_i α_i z_i, which at the optimum is w, or projects to w under `extra_constraints`."""
        return frozen(self._combination)

    @cached_property
    def lower_bound(self) -> float:
        """The dual objective ⟨b, α⟩ − ½‖Σ α_i z_i‖². More rows cannot take the optimum lower.

        `extra_constraints` raise it by half the squared distance of Σ α_i z_i from their set.
        Under ‖w‖₁ it is ⟨b, α⟩ / max(1, ‖Σ α_i z_i‖∞). It is 0 if `dual_residual` is above 1e-6.
        """
        if self.dual_residual > 1e-6:
            return 0.0
        gain = float(self._rows.b @ self._alpha)
        if (doubts := self._examples.doubts) is not None:
            spent = np.add.reduceat(self._alpha * ~self._rows.is_zero, self._row_start[:-1])
            gain -= float(doubts @ spent**2)
        return self._examples.dual_objective(gain, self._combination) + self._extra_gain

    @property
    def dual_residual(self) -> float:
        """The largest entry of Σ α_i z_i among weights that the norm leaves out, relative to C.

        α is feasible only if those vanish, which a solver achieves only to its tolerance.
        """
        stray = self._combination[self._n_weights - self._examples.n_unregularised :]
        return float(np.abs(stray).max(initial=0) / (self._examples.C.max() or 1.0))

    def __repr__(self) -> str:
        return (
            f"<WorkingSet: {len(self)} rows ({self._row_start[0]} hard), "
            f"{len(self._examples.C)} examples, {self._n_weights} weights>"
        )

    def __getstate__(self) -> dict[str, Any]:
        kept = "_examples", "_rows", "_alpha", "_serial", "_extra_gain", "_extra_duals"
        return {name: getattr(self, name) for name in kept}

    @property
    def _n_weights(self) -> int:
        return int(self._rows.direct.shape[1])

    @cached_property
    def _row_start(self) -> IntArray:
        """Offsets of the examples' rows. The first is the number of hard rows."""
        return np.searchsorted(self._rows.example, np.arange(len(self._examples.C) + 1))

    @property
    def _hard_rows(self) -> Rows:
        return self._rows[np.arange(self._row_start[0])]

    @cached_property
    def _combination(self) -> FloatArray:
        return self._examples.combination(self._rows, self._alpha)

    def _objective(self, weights: FloatArray) -> float:
        """The primal objective on these rows alone."""
        return self._examples.penalty(weights) + float(self._examples.C @ self._slacks(weights))

    def _slacks(self, weights: FloatArray) -> FloatArray:
        """The least ξ that these rows allow."""
        return segment_maxima(self._examples.violations(self._rows, weights), self._row_start)

    @cached_property
    def _keys(self) -> IntArray:
        """A rising number for each row, which it keeps in later working sets of the same run."""
        return (self._rows.example << 36) + self._serial

    def _positions_in(self, old_keys: IntArray) -> IntArray:
        """Where each row stood in an earlier working set, or −1."""
        positions = np.searchsorted(old_keys[:-1], self._keys)
        return np.where(old_keys[positions] == self._keys, positions, -1)

    def _with_multipliers(self, multipliers: FloatArray) -> "WorkingSet":
        """The same rows at other multipliers, which are made feasible whoever computed them."""
        alpha = np.where((multipliers > 0) & (multipliers < np.inf), multipliers, 0.0)
        start, prices = self._row_start, self._examples.C
        alpha[start[:-1]] += np.add.reduceat(alpha, start[:-1]) == 0
        alpha[start[0] :] *= np.repeat(prices / np.add.reduceat(alpha, start[:-1]), np.diff(start))
        return self._of(self._examples, self._rows, alpha, self._serial)

    def _updated(
        self, kept: BoolArray, added: Rows, multipliers: FloatArray | float = 0.0
    ) -> "WorkingSet":
        """Keep some rows and add others. The caller sees to it that α stays feasible."""
        example = np.concatenate([self._rows.example, added.example])
        chosen = np.flatnonzero(np.concatenate([kept, np.ones(len(added), dtype=bool)]))
        order = chosen[np.argsort(example[chosen], kind="stable")]
        alpha = np.concatenate([self._alpha, np.full(len(added), multipliers)])
        serial = np.concatenate([self._serial, self._serial.max() + 1 + np.arange(len(added))])
        rows = self._rows.interleaved(added, order)
        return self._of(self._examples, rows, alpha[order], serial[order])

    def _repriced(self, examples: Examples) -> "WorkingSet":
        """The same rows under another C, with α scaled to suit."""
        alpha = self._alpha * (examples.C.sum() / (self._examples.C.sum() or 1.0))
        new = self._of(examples, self._rows, alpha, self._serial)
        return new._with_multipliers(alpha)
