"""What the algorithms share: how a round is checked and closed."""

import itertools
from collections.abc import Iterator

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.learning.certificate import Certificate, Round
from qpmaxsum.learning.master import MasterError
from qpmaxsum.learning.task import Task

# An algorithm yields after each round: None to go on, or the status to give up with.
Steps = Iterator[str | None]

# Checking a round costs about as much as a few passes, or as this many steps on tiny data.
_LEAST_PASSES, _LEAST_STEPS = 4, 100


def passes_per_round(task: Task) -> range:
    return range(max(_LEAST_PASSES, _LEAST_STEPS // len(task.examples.C)))


def check_dual(bounds: Certificate, point: WorkingSet) -> None:
    """Keep the point only if it is the best so far, so that `working_set_` proves the bound."""
    if point.lower_bound >= bounds.working_set.lower_bound:
        bounds.offer_dual(point)


def check_primal(task: Task, bounds: Certificate, weights: FloatArray) -> str | None:
    """Offer the weights' objective. Says "relaxation_gap" if only the oracle's gap is left."""
    with bounds.timing("oracle"):
        weights = task.feasible(weights.copy())
        found = task.separate(weights, bounds.deadline)
    bounds.oracle_calls += task.n_samples
    bounds.offer_primal(weights, task.objective(weights, found.slacks))
    attained = task.objective(weights, np.maximum(task.examples.violations(found.rows, weights), 0))
    return "relaxation_gap" if attained - bounds.lower_bound <= bounds.allowed_gap / 2 else None


class Stretch:
    """A random search for the best multiple of the weights, with one trial a round.

    Averaged weights tend to miss their margins by a little, which a large C makes dear.
    """

    def __init__(self, task: Task, bounds: Certificate, random: np.random.Generator) -> None:
        self._task, self._bounds, self._random = task, bounds, random
        self._factor, self.objective = 1.0, np.inf

    def check_primal(self, weights: FloatArray) -> str | None:
        nudge = np.exp(self._random.normal() * 10 ** self._random.uniform(-3, -1))
        self.objective, obstacle = np.inf, None
        for factor in self._factor, self._factor * nudge:
            found = check_primal(self._task, self._bounds, factor * weights)
            if self._bounds.latest_objective < self.objective:
                self._factor, self.objective = factor, self._bounds.latest_objective
                obstacle = found
        return obstacle


def _checked(task: Task, bounds: Certificate, guess: FloatArray) -> Steps:
    check_primal(task, bounds, guess)
    yield None


def run(steps: Steps, task: Task, bounds: Certificate, guess: FloatArray | None) -> Iterator[Round]:
    """A warm start's `guess` is checked first. The algorithm itself starts afresh."""
    if guess is not None:
        steps = itertools.chain(_checked(task, bounds, guess), steps)
    while bounds.status is None:
        try:
            with bounds.timing("master"):
                obstacle = next(steps)
        except (MasterError, TimeoutError) as error:
            obstacle = bounds.obstacle_of(error)
        yield bounds.close_round(0, obstacle)
