"""Where the driver asks the oracle, how exactly it solves the master, and when it gives up."""

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.family import Separation
from qpmaxsum.learning.certificate import Certificate

_STEP = 0.5
_SHARE_OF_GAP = 0.3
_IDLE_ROUNDS_TO_STALL = 8


class Pacing:
    """The master's weights jump about, so the oracle is asked between them and the best so far.

    A row found there either cuts off the master's weights, or shows that the point is better
    than the best. When that finds little, the oracle is asked at the master's weights themselves,
    as in the paper. Only then can the driver conclude that no row is left to find.
    """

    def __init__(self, bounds: Certificate, guess: FloatArray | None) -> None:
        self._bounds, self._guess = bounds, guess
        # A mixture of sparse weights is not sparse.
        self._usual_step = _STEP if bounds.working_set._examples.l1_prices is None else 1.0
        self._step = self._usual_step
        self._idle_rounds = 0
        self._gap_before = bounds.gap

    @property
    def accuracy(self) -> float:
        """The duality gap that the master may leave. It is tightened while no row is added."""
        return _SHARE_OF_GAP * self._bounds.gap / 4**self._idle_rounds

    def query(self, weights: FloatArray) -> FloatArray:
        if self._guess is not None:
            return self._guess
        return (1 - self._step) * self._bounds.best.weights + self._step * weights

    def review(
        self, query: FloatArray, found: Separation, added: int, known_objective: float
    ) -> str | None:
        """The status to give up with, if any.

        `known_objective` is the master's objective at its weights, over all the rows seen.
        """
        bounds, self._guess = self._bounds, None
        exhausted = known_objective - bounds.lower_bound <= bounds.allowed_gap / 2
        if self._step == 1 and exhausted and self._is_loose(query, found):
            return "relaxation_gap"
        progressed = added or bounds.gap < 0.999 * self._gap_before
        self._idle_rounds = 0 if progressed else self._idle_rounds + 1
        self._step = 1.0 if exhausted or not added else self._usual_step
        self._gap_before = bounds.gap
        return "stalled" if self._idle_rounds >= _IDLE_ROUNDS_TO_STALL else None

    def _is_loose(self, query: FloatArray, found: Separation) -> bool:
        """Whether the oracle's bounds exceed its own answers by a real part of the gap."""
        examples, attained = self._bounds.working_set._examples, np.zeros(len(found.slacks))
        np.maximum.at(attained, found.rows.example, examples.violations(found.rows, query))
        return bool(examples.C @ (found.slacks - attained) > self._bounds.gap / 10)
