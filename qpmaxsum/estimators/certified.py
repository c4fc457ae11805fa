"""What the estimators with an objective share: its two bounds, a status and a history."""

import warnings
from typing import TYPE_CHECKING

from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from qpmaxsum.estimators.linear import LinearModel
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.certificate import HISTORY, Certificate, relative_gap

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = {
    "relaxation_gap": "The oracle is not exact on these graphs. An exact oracle, "
    "constraint='supermodular' or relaxed=True can close the gap.",
    "max_iter": "Raise max_iter or tol.",
    "time_limit": "Raise time_limit or tol.",
    "interrupted": "With warm_start=True, the next fit goes on from here.",
    "stalled": "It makes no more progress. Scale the features, raise tol, "
    "or try another solver or algorithm.",
    "solver_error": "Scale the features, or try another solver.",
}


class Certified(LinearModel):
    def _certify(self, training: Training, bounds: Certificate) -> None:
        self._keep(training, bounds.best.weights)
        self.objective_, self.lower_bound_ = bounds.best.objective, bounds.lower_bound
        self.status_ = bounds.status or "interrupted"
        self._history, self.n_iter_ = bounds.history, len(bounds.history)

    def _warn_unless_done(self, bounds: Certificate, stacklevel: int) -> None:
        if self.status_ in _ADVICE:
            gap = relative_gap(self.lower_bound_, self.objective_)
            trouble = f"{bounds.trouble}. " if bounds.trouble else ""
            warnings.warn(
                f"the fit ended with status {self.status_!r} at a gap of {gap:.2g}: the optimum "
                f"lies between {self.lower_bound_:.8g} and {self.objective_:.8g}. "
                f"{trouble}{_ADVICE[self.status_]}",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )

    @property
    def history_(self) -> "pd.DataFrame":
        """A row for each round: both bounds, the gap, counts, and where the time went."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(
            [dict(zip(HISTORY, row, strict=False)) for row in self._history], columns=list(HISTORY)
        )
