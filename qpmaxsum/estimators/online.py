"""Learning one example at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import Array
from qpmaxsum._checks import check_choice, check_count, check_positive
from qpmaxsum.estimators.compatibility import check_combination, check_online_combination
from qpmaxsum.estimators.graphs import GraphClassifier
from qpmaxsum.estimators.linear import generator, undone_on_error
from qpmaxsum.learning.example import ExampleList
from qpmaxsum.learning.online import Rule, step
from qpmaxsum.learning.perceptron import State
from qpmaxsum.model.samples import Sample
from qpmaxsum.oracles.sum_product import SumProduct

UPDATES = ("perceptron", "passive_aggressive", "mira", "dual_coordinate_ascent")


class MaxSumOnline(GraphClassifier):
    """For each example, decode a rival ŷ and set w ← w + τ z, with z = Ψ(x, y*) − Ψ(x, ŷ).

    These learners minimise no fixed objective, so they give no bounds.

    Args:
        update: "perceptron" takes τ = 1. "passive_aggressive" takes τ = min(C, hinge/‖z‖²), the
            least change of w that puts y* ahead of ŷ by L(ŷ), up to C. "mira", 1-best MIRA, is
            the same step. "dual_coordinate_ascent" takes τ = min(C, loss/‖∇loss‖²).
        C: The longest step.
        loss: For "dual_coordinate_ascent": "hinge", "perceptron", or "log", which needs forests
            or small graphs.
        cost_augmented: Whether the other updates add the cost to the qualities to find ŷ.
            By default, all but "perceptron" do.
        average: Whether to predict with the mean of the weights over all steps.
        max_iter: How many passes `fit` makes.
        shuffle: Whether `fit` takes each pass in a new order.

    The other arguments are those of `MaxSumSVM`.

    Attributes:
        n_iter_: The number of passes, where each `partial_fit` is one.
    """

    def __init__(
        self,
        update: str = "passive_aggressive",
        *,
        C: float = 1.0,
        loss: str = "hinge",
        cost_augmented: bool | None = None,
        average: bool = True,
        pairwise: str | None = "full",
        fit_intercept: bool = True,
        labels: Sequence[Any] | None = None,
        cost: ArrayLike | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        oracle: str = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.update = update
        self.C = C
        self.loss = loss
        self.cost_augmented = cost_augmented
        self.average = average
        self.pairwise = pairwise
        self.fit_intercept = fit_intercept
        self.labels = labels
        self.cost = cost
        self.class_weight = class_weight
        self.oracle = oracle
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array) -> Self:
        """Make `max_iter` passes from w = 0."""
        check_count("max_iter", self.max_iter)
        with undone_on_error(self):
            self.__dict__.pop("_state", None)
            self._learn(X, y, self.max_iter, self.shuffle)
        return self

    def partial_fit(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array) -> Self:
        """Go on with one pass, in the order given. Set `labels` if the first call lacks some."""
        with undone_on_error(self):
            self._learn(X, y, 1, shuffle=False)
        return self

    def _learn(self, X: Any, y: Any, passes: int, shuffle: bool) -> None:
        check_positive("C", self.C)
        rule, is_first = self._rule(), not hasattr(self, "_state")
        training = self._read(X, y) if is_first else self._read(X, y, as_fitted=True)
        check_combination(self, training)
        if is_first:
            size = training.model.size
            self._state, self.n_iter_ = [np.zeros(size), np.zeros(size), np.zeros(1, int)], 0
        elif training.model != self._model:
            raise ValueError("pairwise or fit_intercept has changed since the last call: use fit")
        examples, random = ExampleList(training.task(self.C, 1)), generator(self.random_state)
        by_sums = rule.loss == "log"
        oracles = [
            SumProduct(each.graph, j) if by_sums else None for j, each in enumerate(examples)
        ]
        state = State(*map(np.array, self._state))
        for _ in range(passes):
            for j in random.permutation(len(examples)) if shuffle else range(len(examples)):
                step(examples[j], rule, state, oracles[j])
        self._state, self.n_iter_ = list(state), self.n_iter_ + passes
        self._keep(training, state.mean_weights if self.average else state.weights.copy())

    def _rule(self) -> Rule:
        check_choice("update", self.update, UPDATES)
        check_choice("loss", self.loss, ("hinge", "perceptron", "log"))
        check_online_combination(self.update, self.loss, self.cost_augmented)
        is_fixed = self.update == "perceptron"
        if self.cost_augmented is None:
            return Rule(self.loss, self.loss == "hinge" and not is_fixed, is_fixed)
        return Rule(self.loss, bool(self.cost_augmented), is_fixed)
