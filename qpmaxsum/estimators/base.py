"""What the SVM estimators share: running the driver, and publishing its certificate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

from joblib import effective_n_jobs
from sklearn.base import clone

from qpmaxsum._arrays import FloatArray
from qpmaxsum._checks import check_count, check_positive
from qpmaxsum._clock import deadline_after
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.estimators.certified import Certified
from qpmaxsum.estimators.compatibility import check_combination
from qpmaxsum.estimators.kernelised import kernelised
from qpmaxsum.estimators.linear import generator, undone_on_error
from qpmaxsum.estimators.progress import showing
from qpmaxsum.estimators.remote import Remote
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.algorithms.one_slack import with_one_slack
from qpmaxsum.learning.certificate import Certificate, Primal, Round
from qpmaxsum.learning.start import start
from qpmaxsum.learning.task import Task

# Most take a few passes over the data a round. The 1-slack QP gains a single row.
_MAX_ITER = {"cutting_plane": 1000, "one_slack": 20_000, "compact": 3}


class BaseSVM(Certified):
    """A subclass turns its own kind of input into a `Training`."""

    algorithm = "cutting_plane"
    kernel: Any = None
    C: float
    solver: str
    tol: float
    max_iter: int | None
    time_limit: float | None
    warm_start: bool
    verbose: bool | int | str
    random_state: Any
    solver_options: dict[str, Any] | None

    def _training(self, X: Any, y: Any) -> Training:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train until the gap is closed. Ctrl-C or a limit keeps the best model so far.

        X may be a `cluster.Data`, which holds y too.

        Warns:
            ConvergenceWarning: If `status_` is not "optimal".
        """
        for _ in self.rounds(X, y):
            pass
        return self

    def rounds(self, X: Any, y: Any = None) -> Iterator[Round]:
        """`fit`, one round at a time. Between rounds the estimator holds the best model so far."""
        deadline, before = deadline_after(self.time_limit), dict(vars(self))
        with undone_on_error(self):
            training, task = self._pose(X, y)
            max_iter = (
                _MAX_ITER.get(self.algorithm, 2000) if self.max_iter is None else self.max_iter
            )
            check_count("max_iter", max_iter)
            bounds = Certificate(
                Primal(*task.start()), task.initial(), self.tol, max_iter, deadline
            )
            fingerprint = training.fingerprint(self.algorithm == "one_slack")
            guess = self._resume(task, bounds, fingerprint) if self.warm_start else None
            settings = self.solver, self.solver_options, generator(self.random_state), guess
            rounds, solver = start(self.algorithm, task, bounds, *settings)
        publish = partial(self._publish, training, bounds, solver, fingerprint)
        return self._published(rounds, publish, bounds, before)

    def all_rows(self, X: Any, y: Any) -> WorkingSet:
        """Every row of the QP that `fit` would solve, for `formulations.svm_primal` or its dual.

        That is one row for each labeling of each sample, so the samples must be tiny. Under
        `constraint="strictly_trivial"` it is only one for each label and pair. Under
        `algorithm="one_slack"` it is one for each choice of a labeling for every sample.
        """
        return self._for_cvxpy()._pose(X, y)[1].enumerate()

    def _local_task(self, X: Any, y: Any) -> Task:
        """The task of the compact QPs."""
        copy = self._for_cvxpy()
        copy.__dict__.update(algorithm="compact", relaxed=True, oracle="auto")
        return copy._pose(X, y)[1]

    def _for_cvxpy(self) -> Self:
        has_master = self.algorithm in ("cutting_plane", "one_slack")
        copy = clone(self).set_params(solver="CLARABEL", solver_options=None)
        return copy if has_master else copy.set_params(algorithm="cutting_plane")

    def _pose(self, X: Any, y: Any) -> tuple[Training, Task]:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        if isinstance(X, Remote):
            return X._pose(self, y)
        training = self._training(X, y)
        check_combination(self, training)
        if self.kernel is not None:
            training = kernelised(self, training)
        task = training.task(self.C, effective_n_jobs(self.n_jobs))
        return training, with_one_slack(task) if self.algorithm == "one_slack" else task

    def _resume(self, task: Task, bounds: Certificate, fingerprint: str) -> FloatArray | None:
        """The last fit's weights, if they fit. On the same data, its rows carry over too."""
        if getattr(self, "_fingerprint", None) == fingerprint:
            bounds.offer_dual(self.working_set_._repriced(task.examples))
            if self.kernel is not None:
                return self._trained_on[2]
        fitting = getattr(self, "_model", None) == task.model and self.kernel is None
        return task.model.contract(self._weights) if fitting else None

    def _published(
        self,
        rounds: Iterator[Round],
        publish: Callable[[], None],
        bounds: Certificate,
        before: dict[str, Any],
    ) -> Iterator[Round]:
        try:
            with showing(self.verbose) as show:
                for each in rounds:
                    publish()
                    show(each)
                    yield each
        except KeyboardInterrupt:
            publish()
        except ValueError:
            # An oracle or a solver refused its input, which must not cost the last fit.
            self.__dict__ = before
            raise
        finally:
            if (matrix := bounds.working_set._examples.kernel) is not None:
                matrix.forget()
        self._warn_unless_done(bounds, stacklevel=4)

    def _publish(
        self, training: Training, bounds: Certificate, solver: Callable[[], str], fingerprint: str
    ) -> None:
        self._certify(training, bounds)
        training.keep_rivals_of(bounds.working_set._rows)
        # For `duals`. The working set holds the user's constraints, which cannot be pickled.
        self._trained_on = replace(training, extra=None), self.algorithm, bounds.best.weights
        self._fingerprint, self.working_set_, self.solver_ = (
            fingerprint,
            bounds.working_set,
            solver(),
        )
