"""What the SVM estimators share: running the driver, and publishing its certificate."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import FloatArray
from qpmaxsum._checks import check_count, check_positive
from qpmaxsum._clock import deadline_after
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.estimators.linear import LinearModel, undone_on_error
from qpmaxsum.estimators.progress import shown
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.certificate import HISTORY, Certificate, Primal, Round, relative_gap
from qpmaxsum.learning.choice import choose_master
from qpmaxsum.learning.driver import cutting_plane
from qpmaxsum.learning.master import Master
from qpmaxsum.learning.task import Task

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


class BaseSVM(LinearModel):
    """A subclass turns its own kind of input into a `Training`."""

    C: float
    solver: str
    tol: float
    max_iter: int
    time_limit: float | None
    warm_start: bool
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
        with undone_on_error(self):
            training = self._training(X, y)
            task = training.task(self.C, effective_n_jobs(self.n_jobs))
            seed = check_random_state(self.random_state).randint(2**31)
            random = np.random.default_rng(seed)
            master = choose_master(task, self.solver, self.solver_options, random)
            start = Primal(*task.start())
        fingerprint = training.fingerprint()
        bounds = Certificate(start, task.initial(), self.tol, self.max_iter, deadline)
        guess = self._resume(task, bounds, fingerprint) if self.warm_start else None
        rounds = shown(cutting_plane(task, master, bounds, guess), self.verbose)
        publish = partial(self._publish, training, bounds, master, fingerprint)
        return self._published(rounds, publish, bounds, before)

    def all_rows(self, X: Any, y: Any) -> WorkingSet:
        """Every row of the QP that `fit` would solve, for `formulations.svm_primal` or its dual.

        That is one row for each labeling of each sample, so the samples must be tiny. Under
        `constraint="strictly_trivial"` it is only one for each label and pair.
        """
        check_positive("C", self.C)
        return clone(self)._training(X, y).task(self.C, 1).enumerate()

    def _resume(self, task: Task, bounds: Certificate, fingerprint: str) -> FloatArray | None:
        """The last fit's weights, if they fit. On the same data, its rows carry over too."""
        if getattr(self, "_model", None) != task.model:
            return None
        if self._fingerprint == fingerprint:
            bounds.offer_dual(self.working_set_._repriced(task.examples))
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
        self._keep(training, bounds.best.weights)
        self._fingerprint, self._history = fingerprint, bounds.history
        self.objective_, self.lower_bound_ = bounds.best.objective, bounds.lower_bound
        self.status_ = bounds.status or "interrupted"
        self.working_set_ = bounds.working_set
        # For `duals`. The working set holds the user's constraints, which cannot be pickled.
        self._trained_on = replace(training, extra=None)
        self.n_iter_, self.solver_ = len(bounds.history), master.name

    @property
    def history_(self) -> "pd.DataFrame":
        """A row for each round: both bounds, the gap, row counts, and where the time went."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._history, columns=list(HISTORY))
