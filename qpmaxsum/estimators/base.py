"""What the SVM estimators share: running the driver, and publishing its certificate."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._checks import check_count, check_positive, deadline_after
from qpmaxsum.estimators.decoding import decode
from qpmaxsum.estimators.progress import shown
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.certificate import HISTORY, Certificate, Primal, Round, relative_gap
from qpmaxsum.learning.choice import choose_master
from qpmaxsum.learning.driver import cutting_plane
from qpmaxsum.learning.master import Master
from qpmaxsum.learning.task import Task
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.parametrisation import Weights

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = {
    "relaxation_gap": "The oracle is not exact on these graphs. An exact oracle, "
    "constraint='supermodular' or relaxed=True can close the gap.",
    "max_iter": "Raise max_iter or tol.",
    "time_limit": "Raise time_limit or tol.",
    "interrupted": "With warm_start=True, the next fit goes on from here.",
    "stalled": "The master cannot solve its QP exactly enough. Scale the features, raise tol, "
    "or try another solver.",
    "solver_error": "Scale the features, or try another solver.",
}


class BaseSVM(BaseEstimator):
    """A subclass turns its own kind of input into a `Training`."""

    C: float
    fit_intercept: bool
    solver: str
    tol: float
    max_iter: int
    time_limit: float | None
    warm_start: bool
    n_jobs: int | None
    verbose: bool | int | str
    random_state: Any
    solver_options: dict[str, Any] | None

    def _training(self, X: Any, y: Any) -> Training:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Train until the gap is closed. Ctrl-C or a limit keeps the best model so far.

        Warns:
            ConvergenceWarning: If `status_` is not "optimal".
        """
        for _ in self.rounds(X, y):
            pass
        return self

    def rounds(self, X: Any, y: Any) -> Iterator[Round]:
        """`fit`, one round at a time. Between rounds the estimator holds the best model so far."""
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        deadline = deadline_after(self.time_limit)
        before = dict(vars(self))
        try:
            training = self._training(X, y)
            task = training.task(self.C, effective_n_jobs(self.n_jobs))
            seed = check_random_state(self.random_state).randint(2**31)
            random = np.random.default_rng(seed)
            master = choose_master(task, self.solver, self.solver_options, random)
        except BaseException:
            self.__dict__ = before
            raise
        fingerprint = training.fingerprint()
        start = Primal(np.zeros(task.model.size), task.objective_at_zero())
        bounds = Certificate(start, task.initial(), self.tol, self.max_iter, deadline)
        guess = self._resume(task, bounds, fingerprint) if self.warm_start else None
        rounds = shown(cutting_plane(task, master, bounds, guess), self.verbose)
        publish = partial(self._publish, training, bounds, master, fingerprint)
        return self._published(rounds, publish, bounds, before)

    def _resume(self, task: Task, bounds: Certificate, fingerprint: str) -> FloatArray | None:
        """The last fit's weights, if they fit. On the same data, its rows carry over too."""
        if getattr(self, "_model", None) != task.model:
            return None
        if self._fingerprint == fingerprint:
            bounds.offer_dual(self.working_set_._repriced(task.examples.C))
        return task.model.contract(self._weights)

    def _published(
        self,
        rounds: Iterator[Round],
        publish: Callable[[], None],
        bounds: Certificate,
        before: dict[str, Any],
    ) -> Iterator[Round]:
        try:
            for each in rounds:
                publish()
                yield each
        except KeyboardInterrupt:
            publish()
        except ValueError:
            # An oracle or a solver refused its input, which must not cost the last fit.
            self.__dict__ = before
            raise
        if self.status_ != "optimal":
            gap = relative_gap(self.lower_bound_, self.objective_)
            trouble = f"{bounds.trouble}. " if bounds.trouble else ""
            warnings.warn(
                f"the fit ended with status {self.status_!r} at a gap of {gap:.2g}: the optimum "
                f"lies between {self.lower_bound_:.8g} and {self.objective_:.8g}. "
                f"{trouble}{_ADVICE[self.status_]}",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _publish(
        self, training: Training, bounds: Certificate, master: Master, fingerprint: str
    ) -> None:
        self._model, self._fingerprint = training.model, fingerprint
        self._has_intercept = bool(self.fit_intercept)
        self._weights: Weights = training.model.expand(bounds.best.weights)
        self._history = bounds.history
        self.classes_ = training.classes
        self.objective_, self.lower_bound_ = bounds.best.objective, bounds.lower_bound
        self.status_ = bounds.status or "interrupted"
        self.working_set_ = bounds.working_set
        self.n_iter_, self.solver_ = len(bounds.history), master.name

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "status_")

    @property
    def history_(self) -> "pd.DataFrame":
        """A row for each round: both bounds, the gap, row counts, and where the time went."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._history, columns=list(HISTORY))

    def _split_unary(self) -> tuple[FloatArray, FloatArray]:
        """The features' weights and the intercept, for each output."""
        check_is_fitted(self)
        unary = self._weights.unary
        return (
            (unary[:, :-1], unary[:, -1]) if self._has_intercept else (unary, np.zeros(len(unary)))
        )

    def _decode(self, data: Dataset, oracle: str) -> IntArray:
        return decode(data, self._model, self._weights, oracle, effective_n_jobs(self.n_jobs))
