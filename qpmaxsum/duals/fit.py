"""A fitted SVM, as the reports read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray, IntArray, segment_sums
from qpmaxsum.constraints.rows import HARD
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.confinement import solve_projection
from qpmaxsum.learning.master import MasterError

# Relative to C: what an interior-point solver leaves where a multiplier should be zero.
_NOISE = 1e-9


@dataclass(frozen=True)
class Fit:
    """The data, the last rows with their multipliers, and the fitted weights as one vector."""

    training: Training
    working_set: WorkingSet
    weights: FloatArray
    has_one_slack: bool

    @classmethod
    def of(cls, svm: Any) -> "Fit":
        if not isinstance(svm, BaseEstimator):
            raise TypeError(f"expected a fitted SVM, not a {type(svm).__name__}")
        check_is_fitted(svm)
        if not has_multipliers(svm):
            raise ValueError(
                f"this {type(svm).__name__} has no multipliers. They need an SVM's own fit, by "
                "any algorithm but 'subgradient': a model loaded from a file has no working set"
            )
        training, algorithm, weights = svm._trained_on
        if training.kernel_space is None:
            # What the estimator predicts with, in case the user has changed that.
            weights = training.model.contract(svm._weights)
        return cls(training, svm.working_set_, weights, algorithm == "one_slack")

    def active(self, threshold: float) -> IntArray:
        """The rivals' rows whose multiplier exceeds `threshold` times the largest of them."""
        if not 0 <= threshold < 1:
            raise ValueError(f"threshold must be at least 0 and below 1, not {threshold!r}")
        if self.has_one_slack:
            raise ValueError(
                "under algorithm='one_slack' a row belongs to no single example: "
                "fit with algorithm='cutting_plane' for this report"
            )
        rows, C = self.working_set._rows, self.working_set.C
        alpha = np.where(rows.is_zero | (rows.example == HARD), 0, self.working_set.multipliers)
        return np.flatnonzero(alpha > max(threshold * alpha.max(), _NOISE * C.max()))

    def truth(self, example: int) -> IntArray:
        return self.training.truth_of(example)

    def rival_marginals(self, row: int) -> FloatArray:
        """A margin row's rival, as each node's share of each label."""
        rows, n_labels = self.working_set._rows, self.training.model.n_labels
        truth, rival = self.truth(rows.example[row]), self.training.rival_of(rows, row)
        flat = np.bincount(rival.indices, rival.data, len(truth) * n_labels)
        marginals = flat.astype(float).reshape(-1, n_labels)
        marginals[np.arange(len(truth)), truth] += 1 - marginals.sum(axis=1)
        return marginals

    def extra_constraints(self, w: cp.Variable) -> Mapping[str, cp.Constraint]:
        extra = self.working_set._examples.extra
        if extra is None and self.working_set._extra_duals:
            raise ValueError(
                "this report needs extra_constraints, which pickling dropped: fit again"
            )
        return extra(w) if extra else {}

    def projected(self, v: FloatArray, distance: Callable = cp.sum_squares) -> FloatArray:
        """The nearest weights that `extra_constraints` allow."""
        w = cp.Variable(len(v))
        constraints = list(self.extra_constraints(w).values())
        if not constraints:
            return v
        try:
            solve_projection(cp.Problem(cp.Minimize(distance(w - v)), constraints))
        except MasterError as error:
            raise ValueError(str(error)) from None
        return w.value


def has_multipliers(estimator: Any) -> bool:
    return hasattr(estimator, "_trained_on") and estimator._trained_on[1] != "subgradient"


def spent(working_set: WorkingSet) -> FloatArray:
    """How much of its C each example puts on rivals."""
    rows = working_set._rows
    return segment_sums(working_set._alpha * ~rows.is_zero, working_set._row_start)
