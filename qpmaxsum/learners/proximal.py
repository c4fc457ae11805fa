"""Proximal steps, under which ascent on one example's dual at a time copes with a large C.

Such a step shrinks as C‖z‖² grows. Adding ½κ‖w − centre‖² to the objective leaves the dual's
feasible set as it is, but divides C by 1 + κ in every step:

    w = (κ·centre + Σ_j C_j z_j) / (1 + κ)

The centre follows w, so the term vanishes at the optimum. The bounds are those of the QP itself.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum._clock import in_time
from qpmaxsum.families.graph_rows import GraphProblem
from qpmaxsum.learners.example_block import ExampleBlock, ExampleBlocks
from qpmaxsum.learners.steps import Stretch, check_dual, check_primal, passes_per_round
from qpmaxsum.qp.certificate import Certificate

_PASSES_PER_CENTRE, _PASSES_BEFORE_STRETCHING = 4, 200

MAX_MIXTURE_ENTRIES = 250_000_000


class Proximal:
    """Each example's mixture of rows, and the `weights` that they make.

    κ grows by one with each new centre, so an easy problem is solved before it matters. It stops
    near √(C‖z‖²/b), where the weights and the mixtures need equally many steps.
    """

    def __init__(
        self, problem: GraphProblem, bounds: Certificate, random: np.random.Generator
    ) -> None:
        self._problem, self._bounds, self._random = problem, bounds, random
        _check_size(problem)
        self.examples = ExampleBlocks(problem, bounds.deadline)
        self._stretch = Stretch(problem, bounds, random)
        self.mixtures = [np.zeros(example.size) for example in self.examples]
        self._mean_mixtures = [np.zeros(example.size) for example in self.examples]
        self.weights, self._centre, self._mean_weights = np.zeros((3, problem.model.size))
        few = self.examples[:: len(self.examples) // 20 + 1]
        self.passes, self._kappa = 0, 0.0
        self._most_kappa = _balance(in_time(few, bounds.deadline), self.weights)
        bounds.oracle_calls += len(few)

    def visits(self) -> Iterator[tuple[int, ExampleBlock]]:
        """One round's examples, in turn."""
        for _ in passes_per_round(self._problem):
            yield from self.examples.shuffled(self._random)
            self.passes += 1
            share = 4 / (self.passes + 3)
            self._mean_weights += share * (self.weights - self._mean_weights)
            pairs = zip(self._mean_mixtures, self.mixtures, strict=True)
            for mean, mixture in in_time(pairs, self._bounds.deadline):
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
        check_dual(self._bounds, self._problem.dual_point(rows))
        if self.passes > _PASSES_BEFORE_STRETCHING:
            return self._stretch.check_primal(self._mean_weights)
        return check_primal(self._problem, self._bounds, self._mean_weights)

    def _recentre(self) -> None:
        combination = (1 + self._kappa) * self.weights - self._kappa * self._centre
        self._kappa, self._centre = min(self._kappa + 1, self._most_kappa), self.weights.copy()
        self.weights[:] = (self._kappa * self._centre + combination) / (1 + self._kappa)


def _check_size(problem: GraphProblem) -> None:
    n_labels = sum(len(margin.loss) for margin in problem.margins)
    size = n_labels + problem.n_examples * problem.model.n_pairwise
    if size > MAX_MIXTURE_ENTRIES:
        raise ValueError(
            f"this algorithm keeps a number for each label of each node, and the "
            f"{problem.model.n_pairwise:,} weights of the tables for each of "
            f"{problem.n_examples:,} samples. "
            f"That is {size:,} numbers, and the limit is {MAX_MIXTURE_ENTRIES:,}: "
            "use algorithm='cutting_plane' or 'subgradient'"
        )


def _balance(examples: Iterable[ExampleBlock], zeros: FloatArray) -> float:
    """The largest κ, judged by the examples' costliest rivals."""
    rivals = [(each, each.rival(each.slope(zeros))) for each in examples]
    loss = sum(row[0] for _, row in rivals)
    return 3 * float(np.sqrt(sum(each.C * each.norm(row) for each, row in rivals) / (loss or 1.0)))
