"""A fitted SVM, a round or a working set, as the reports read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum.estimators.layouts import FlatLayout, GraphLayout, Layout
from qpmaxsum.qp.errors import SolverFailure
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.projection import nearest
from qpmaxsum.qp.rounds import Round
from qpmaxsum.qp.rows import HARD, Rows
from qpmaxsum.qp.working_set import WorkingSet

# Relative to C: what an interior-point solver leaves where a multiplier should be zero.
_NOISE = 1e-9


@dataclass(frozen=True)
class Fit:
    """Rows with their multipliers, and weights as one vector.

    `pose` gives the whole problem, or None if only these rows are known.
    """

    working_set: WorkingSet
    weights: FloatArray
    pose: Callable[[], LearningProblem | None]

    @classmethod
    def of(cls, subject: Any) -> "Fit":
        if isinstance(subject, WorkingSet):
            weights = subject.combination if subject.solution is None else subject.solution
            return cls(subject, weights, lambda: None)
        if isinstance(subject, Round):
            return cls(subject.working_set, np.array(subject.weights), lambda: subject.problem)
        if not isinstance(subject, BaseEstimator):
            raise TypeError(
                f"expected a fitted SVM, a Round or a WorkingSet, not a {type(subject).__name__}"
            )
        check_is_fitted(subject)
        if not has_multipliers(subject):
            raise ValueError(
                f"this {type(subject).__name__} has no multipliers. They need an SVM's own fit, by "
                "any algorithm but 'subgradient': a model loaded from a file has no working set"
            )
        fitted = subject._fitted
        training, last = fitted.run.training, fitted.run.last
        # What the estimator predicts with, in case the user has changed that.
        weights = training.layout.weights_of(fitted) if fitted.kernel is None else last.weights
        working_set = last.working_set
        return cls(working_set, np.array(weights), lambda: training.under(working_set.objective))

    @property
    def training(self) -> Any:
        """The training set, or None for rows that a user made."""
        return self.working_set.space.source

    @property
    def layout(self) -> Layout:
        return self.training.layout if self.training else FlatLayout(len(self.weights))

    @property
    def graph_layout(self) -> GraphLayout | None:
        return self.layout if isinstance(self.layout, GraphLayout) else None

    def active(self, threshold: float) -> IntArray:
        """The examples' rows whose multiplier exceeds `threshold` times the largest of them."""
        if not 0 <= threshold < 1:
            raise ValueError(f"threshold must be at least 0 and below 1, not {threshold!r}")
        if self.working_set.space.is_one_slack:
            raise ValueError(
                "under algorithm='one_slack' a row belongs to no single example: "
                "fit with algorithm='cutting_plane' for this report"
            )
        rows, C = self.working_set.rows, self.working_set.C
        alpha = np.where(rows.is_zero | (rows.example == HARD), 0, self.working_set.multipliers)
        return np.flatnonzero(alpha > max(threshold * alpha.max(), _NOISE * C.max()))

    def rival_marginals(self, row: int) -> FloatArray:
        """A max-sum row's rival, as each node's share of each label."""
        rows, n_labels = self.working_set.rows, self.training.layout.model.n_labels
        truth, rival = self.training.truth_of(rows.example[row]), self.training.rival_of(rows, row)
        flat = np.bincount(rival.indices, rival.data, len(truth) * n_labels)
        marginals = flat.astype(float).reshape(-1, n_labels)
        marginals[np.arange(len(truth)), truth] += 1 - marginals.sum(axis=1)
        return marginals

    def projected(self, v: FloatArray, distance: Callable = cp.sum_squares) -> FloatArray:
        """The nearest weights that `extra_constraints` allow."""
        regulariser = self.working_set.objective.regulariser
        if not regulariser.has_constraints:
            return v
        try:
            return nearest(regulariser, Rows.none(len(v)), v, distance=distance)
        except SolverFailure as error:
            raise ValueError(str(error)) from None


def has_multipliers(estimator: Any) -> bool:
    run = getattr(getattr(estimator, "_fitted", None), "run", None)
    return run is not None and run.has_multipliers
