"""Where the driver asks the oracles, how exactly each part works, and when the driver gives up."""

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.qp.certificate import Certificate
from qpmaxsum.qp.family import Budget
from qpmaxsum.qp.problem import Evaluation

_STEP = 0.5
_MASTERS_SHARE_OF_GAP, _ORACLES_SHARE_OF_GAP = 0.3, 0.25
_IDLE_ROUNDS_TO_STALL = 8


class Stabilisation:
    """The master's weights jump about, so the oracles are asked between them and the best so far.

    A row found there either cuts off the master's weights, or shows that the point is better
    than the best. When that finds little, the oracles are asked at the master's weights themselves,
    as in the paper. Only then can the driver conclude that no row is left to find.
    """

    def __init__(self, bounds: Certificate) -> None:
        self._bounds, self._objective = bounds, bounds.working_set.objective
        # A mixture of sparse weights is not sparse.
        self._usual_step = 1.0 if self._objective.regulariser.favours_zeros else _STEP
        self._step = self._usual_step if bounds.has_upper_bound else 1.0
        if bounds.has_upper_bound and bounds.gap <= bounds.allowed_gap:
            # A warm start that is already good enough keeps its weights.
            self._step = 0.0
        self._idle_rounds = 0
        self._gap_before = bounds.gap

    @property
    def accuracy(self) -> float:
        """The duality gap that the master may leave. It is tightened while no row is added."""
        bounds, gap = self._bounds, self._bounds.gap
        if self._idle_rounds:
            # What a loose oracle adds to the gap is not the master's to close.
            gap = min(gap, max(bounds.estimate - bounds.lower_bound, bounds.allowed_gap))
        return _MASTERS_SHARE_OF_GAP * gap / 4**self._idle_rounds

    @property
    def budget(self) -> Budget:
        """Oracles that can trade accuracy for time may leave a share of the gap too."""
        bounds = self._bounds
        cost = _ORACLES_SHARE_OF_GAP * bounds.gap / 4**self._idle_rounds
        return Budget(bounds.deadline, self._objective.slack_tolerance(cost, bounds.working_set))

    def query(self, weights: FloatArray) -> FloatArray:
        if self._step == 1:
            return weights
        return (1 - self._step) * self._bounds.best.weights + self._step * weights

    def review(self, found: Evaluation, budget: Budget, added: int) -> str | None:
        """The status to give up with, if any."""
        bounds = self._bounds
        exhausted = bounds.estimate - bounds.lower_bound <= bounds.allowed_gap / 2
        if self._step == 1 and exhausted and not found.hard_rows:
            if not bounds.has_upper_bound:
                return "no_upper_bound"
            if self._is_loose(found, budget):
                return "relaxation_gap"
        progressed = added or bounds.gap < 0.999 * self._gap_before
        self._idle_rounds = 0 if progressed else self._idle_rounds + 1
        is_plain = exhausted or not added or not bounds.has_upper_bound
        self._step, self._gap_before = 1.0 if is_plain else self._usual_step, bounds.gap
        return "stalled" if self._idle_rounds >= _IDLE_ROUNDS_TO_STALL else None

    def _is_loose(self, found: Evaluation, budget: Budget) -> bool:
        """Whether the oracles' bounds exceed their own answers by a real part of the gap.

        Where they stayed within the tolerance, a smaller one may yet close it.
        """
        attained, rows = np.zeros(len(found.slacks)), found.rows
        np.maximum.at(
            attained, rows.example, self._bounds.working_set.violations(found.weights, rows)
        )
        if (found.slacks - attained <= budget.tolerance).all():
            return False
        loose = self._objective.slack_cost(found.slacks) - self._objective.slack_cost(attained)
        return loose > self._bounds.gap / 10
