"""The max-sum classifier on graphs, learned as a structured SVM."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import Array, FloatArray
from qpmaxsum._checks import check_choice
from qpmaxsum.estimators.base import BaseSVM
from qpmaxsum.estimators.training import CONSTRAINTS, Training
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.model.costs import class_weights, cost_matrix
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.labels import encode, find_classes, flatten_labels
from qpmaxsum.model.packing import as_samples, pack
from qpmaxsum.model.parametrisation import TYINGS
from qpmaxsum.model.samples import Sample


class MaxSumSVM(BaseSVM):
    """Minimise ½‖w‖² + C Σ_j max_y [L(y^j, y) + F(x^j, y; w) − F(x^j, y^j; w)].

    That is the paper's Problem 4, or Problem 5 if the tables must be supermodular. X is a list
    of `Sample`, and y has a labeling for each, of numbers, strings or booleans.

    Args:
        C: The price of each example's slack. The paper's C is this one times their number.
        constraint: None, or "supermodular", under which a minimum cut solves any graph exactly.
            Supermodularity depends on the order of the labels.
        pairwise: The tables' form: "full", "symmetric", "potts" (one value on the diagonal and
            one off it), or None to ignore the edges.
        fit_intercept: Whether to add a constant node feature, regularised like the rest.
        labels: The label set, in order. By default, the sorted labels of y.
        cost: The (K, K) cost of predicting the column's label for the row's. By default, one
            for each wrong node.
        class_weight: A dict from label to weight, or "balanced". It scales the cost's rows.
        solver: The master: "native", any cvxpy solver, or "auto", which takes Clarabel for small
            QPs and "native" for the rest.
        oracle: An oracle of `solve`, for both training and prediction.
        relaxed: Whether the maximum runs over the local polytope, not over labelings. Its gap
            closes on any graph, and its optimum is no lower.
        tol: The relative duality gap to stop at.
        max_iter: The most rounds.
        time_limit: The most seconds. A fit overruns it by at most one solver or oracle call.
        warm_start: Whether to start from the last fit's weights and, on the same data, its rows.
        n_jobs: Threads for the oracles; −1 is all cores. The result does not depend on it.
        verbose: True prints each round, and False nothing. "auto" shows both bounds during a
            long fit on a terminal or in a notebook.
        random_state: Seeds the order in which the native master visits examples.
        solver_options: Options for the cvxpy solver.

    Attributes:
        objective_: An upper bound on the optimum, which the fitted weights achieve.
        lower_bound_: A lower bound on the optimum.
        status_: "optimal" if the two agree to `tol`. Else "relaxation_gap", "max_iter",
            "time_limit", "interrupted", "stalled" or "solver_error", with a warning.
        classes_: The K labels.
        working_set_: The last round's rows and multipliers.
        solver_: The master that ran.
        n_iter_: The number of rounds.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        constraint: str | None = None,
        pairwise: str | None = "full",
        fit_intercept: bool = True,
        labels: Sequence[Any] | None = None,
        cost: ArrayLike | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        oracle: str = "auto",
        relaxed: bool = False,
        tol: float = 1e-3,
        max_iter: int = 1000,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int | str = "auto",
        random_state: Any = 0,
        solver_options: dict[str, Any] | None = None,
    ) -> None:
        self.C = C
        self.constraint = constraint
        self.pairwise = pairwise
        self.fit_intercept = fit_intercept
        self.labels = labels
        self.cost = cost
        self.class_weight = class_weight
        self.solver = solver
        self.oracle = oracle
        self.relaxed = relaxed
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.solver_options = solver_options

    def _training(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array) -> Training:
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_choice("pairwise", self.pairwise, TYINGS)
        samples = as_samples(X)
        data = pack(samples, self.fit_intercept, self._needs_nonnegative_edges)
        flat = flatten_labels(y, samples)
        classes = find_classes(flat, self.labels)
        truth = encode(flat, classes, data.node_start)
        model = data.parametrisation(len(classes), self.pairwise)
        weights = class_weights(self.class_weight, classes, truth)
        cost = weights[:, None] * cost_matrix(self.cost, len(classes))
        self.n_features_in_ = samples[0].features.shape[1]
        return Training(
            data, truth, classes, model, cost, 1.0, self.constraint, self.oracle, self.relaxed
        )

    @property
    def _needs_nonnegative_edges(self) -> bool:
        return self.constraint == "supermodular" and self.pairwise is not None

    @property
    def unary_coef_(self) -> FloatArray:
        """The (K, F) weights w_y of the node features."""
        return self._split_unary()[0]

    @property
    def intercept_(self) -> FloatArray:
        """Each label's constant quality."""
        return self._split_unary()[1]

    @property
    def pairwise_coef_(self) -> FloatArray:
        """The (edge features, K, K) tables W_f."""
        check_is_fitted(self)
        return self._weights.tables

    def predict(self, X: Sequence[Sample]) -> list[Array]:
        """Each sample's best labeling, in the sample's shape and the training labels' type.

        Warns:
            OpenGapWarning: If the oracle could not prove some labeling optimal.
        """
        samples = as_samples(X)
        data = self._pack(samples)
        labels = np.split(self.classes_[self._decode(data, self.oracle)], data.node_start[1:-1])
        return [own.reshape(sample.shape) for own, sample in zip(labels, samples, strict=True)]

    def score(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array) -> float:
        """The share of all nodes that are labelled right."""
        samples = as_samples(X)
        data, truth = self._pack(samples), flatten_labels(y, samples)
        return float(np.mean(self.classes_[self._decode(data, self.oracle)] == truth))

    def problem(self, sample: Sample) -> MaxSumProblem:
        """The max-sum problem that prediction solves. Its label k is `classes_[k]`."""
        [batch] = self._pack(as_samples([sample])).batches(self._model)
        unary, tables = batch.qualities(self._weights)
        return MaxSumProblem._from_flat(batch.graphs, unary, tables.copy())

    def _pack(self, samples: list[Sample]) -> Dataset:
        check_is_fitted(self)
        widths = self.n_features_in_, self._model.n_edge_features
        return pack(samples, self._has_intercept, self._needs_nonnegative_edges, widths)
