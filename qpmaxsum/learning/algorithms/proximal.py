"""Proximal steps, under which ascent on one example's dual at a time copes with a large C.

Such a step shrinks as C‖z‖² grows. Adding ½κ‖w − centre‖² to the objective leaves the dual's
feasible set as it is, but divides C by 1 + κ in every step:

    w = (κ·centre + Σ_j C_j z_j) / (1 + κ)

The centre follows w, so the term vanishes at the optimum. The bounds are those of the QP itself.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.learning.algorithms.rounds import Stretch, check_dual, check_primal, passes_per_round
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.example import Example, ExampleList
from qpmaxsum.learning.task import Task

_PASSES_PER_CENTRE, _PASSES_BEFORE_STRETCHING = 4, 200


class Proximal:
    """Each example's mixture of rows, and the `weights` that they make.

    κ grows by one with each new centre, so an easy problem is solved before it matters. It stops
    near √(C‖z‖²/b), where the weights and the mixtures need equally many steps.
    """

    def __init__(self, task: Task, bounds: Certificate, random: np.random.Generator) -> None:
        self._task, self._bounds, self._random = task, bounds, random
        self.examples, self._stretch = ExampleList(task), Stretch(task, bounds, random)
        self.mixtures = [np.zeros(example.size) for example in self.examples]
        self._mean_mixtures = [mixture.copy() for mixture in self.mixtures]
        self.weights, self._centre, self._mean_weights = np.zeros((3, task.model.size))
        few = self.examples[:: len(self.examples) // 20 + 1]
        self.passes, self._kappa, self._most_kappa = 0, 0.0, _balance(few, self.weights)
        bounds.oracle_calls += len(few)

    def visits(self) -> Iterator[tuple[int, Example]]:
        """One round's examples, in turn."""
        for _ in passes_per_round(self._task):
            yield from self.examples.shuffled(self._random, self._bounds.deadline)
            self.passes += 1
            share = 4 / (self.passes + 3)
            self._mean_weights += share * (self.weights - self._mean_weights)
            for mean, mixture in zip(self._mean_mixtures, self.mixtures, strict=True):
                mean += share * (mixture - mean)
            if self.passes % _PASSES_PER_CENTRE == 0:
                self._recentre()

    def curvature(self, j: int, change: FloatArray) -> float:
        """How fast the dual's slope falls along a change of example j's mixture."""
        return self.examples[j].C / (1 + self._kappa) * self.examples[j].norm(change)

    def move(self, j: int, change: FloatArray, step: float = 1.0) -> None:
        self.mixtures[j] += step * change
        self.examples[j].add(change, step * self.examples[j].C / (1 + self._kappa), self.weights)

    def check(self) -> str | None:
        """Offer both bounds at the means over the passes, in which later ones weigh more."""
        rows = self.examples.as_rows(self._mean_mixtures)
        check_dual(self._bounds, self._task.dual_point(rows))
        if self.passes > _PASSES_BEFORE_STRETCHING:
            return self._stretch.check_primal(self._mean_weights)
        return check_primal(self._task, self._bounds, self._mean_weights)

    def _recentre(self) -> None:
        combination = (1 + self._kappa) * self.weights - self._kappa * self._centre
        self._kappa, self._centre = min(self._kappa + 1, self._most_kappa), self.weights.copy()
        self.weights[:] = (self._kappa * self._centre + combination) / (1 + self._kappa)


def _balance(examples: Sequence[Example], zeros: FloatArray) -> float:
    """The largest κ, judged by the examples' costliest rivals."""
    rivals = [(each, each.rival(each.slope(zeros))) for each in examples]
    loss = sum(row[0] for _, row in rivals)
    return 3 * float(np.sqrt(sum(each.C * each.norm(row) for each, row in rivals) / (loss or 1.0)))
