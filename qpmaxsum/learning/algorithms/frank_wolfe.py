"""Block-coordinate Frank-Wolfe (Lacoste-Julien, Jaggi, Schmidt and Pletscher 2013)."""

import numpy as np

from qpmaxsum.learning.algorithms.rounds import Steps, check_primal, passes_per_round
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.example import ExampleList, line_search
from qpmaxsum.learning.task import Task


def frank_wolfe(task: Task, bounds: Certificate, random: np.random.Generator) -> Steps:
    """Each example holds a mixture of its rows, and w = Σ_j C_j z_j.

    A step moves one mixture toward the oracle's row. The primal is checked at the mean of all
    the w so far, with the k-th weighted by k.
    """
    examples = ExampleList(task)
    mixtures = [np.zeros(example.size) for example in examples]
    weights, weighted_changes, k = np.zeros(task.model.size), np.zeros(task.model.size), 0
    while True:
        for _ in passes_per_round(task):
            for j, example in examples.shuffled(random, bounds.deadline):
                slope = example.slope(weights)
                direction = example.rival(slope) - mixtures[j]
                if (gap := float(direction @ slope)) > 0:
                    step = line_search(gap, example.C * example.norm(direction), 1.0)
                    mixtures[j] += step * direction
                    example.add(direction, example.C * step, weights)
                    example.add(direction, example.C * step * k * (k + 1) / 2, weighted_changes)
                k += 1
        bounds.oracle_calls += len(passes_per_round(task)) * len(examples)
        bounds.offer_dual(task.dual_point(examples.as_rows(mixtures)))
        yield check_primal(task, bounds, weights - weighted_changes / (k * (k + 1) / 2))
