"""Stochastic subgradient descent (Ratliff, Bagnell and Zinkevich 2007)."""

import numpy as np

from qpmaxsum.learning.algorithms.rounds import Steps, check_primal, passes_per_round
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.example import ExampleList
from qpmaxsum.learning.task import Task

_LEAST_ROUNDS = 40


def subgradient(task: Task, bounds: Certificate, random: np.random.Generator) -> Steps:
    """Step k is w ← w − η (w − m C_j z) with η = 2/(k + 1), which suits ½‖w‖² without tuning.

    That makes w the mean of the m C_j z so far, with the k-th weighted by k, so only their sum
    is kept. The primal is checked at a like mean of the w after each pass.

    There is no lower bound. It gives up once the later half of its rounds gained less than `tol`.
    """
    examples, objectives = ExampleList(task), []
    total, mean, k = np.zeros(task.model.size), np.zeros(task.model.size), 0
    while True:
        for _ in passes_per_round(task):
            for _, example in examples.shuffled(random, bounds.deadline):
                slope = example.slope(total) / max(k * (k + 1) / 2, 1)
                k += 1
                example.add(example.rival(slope), k * len(examples) * example.C, total)
            mean += (total / (k * (k + 1) / 2) - mean) * 3 / (k / len(examples) + 2)
        bounds.oracle_calls += len(passes_per_round(task)) * len(examples)
        check_primal(task, bounds, mean)
        objectives.append(bounds.latest_objective)
        gain = abs(objectives[len(objectives) // 2] - objectives[-1])
        yield "stalled" if len(objectives) >= _LEAST_ROUNDS and gain <= bounds.allowed_gap else None
