"""Online exponentiated gradient (Collins, Globerson, Koo, Carreras and Bartlett 2008)."""

import numpy as np

from qpmaxsum.learning.algorithms.rounds import Steps, check_primal, passes_per_round
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.example import ExampleList
from qpmaxsum.learning.task import Task
from qpmaxsum.oracles.sum_product import SumProduct

_FIRST_RATE, _GROWTH, _HIGHEST_RATE, _MOST_HALVINGS = 0.5, 1.05, 10.0, 60
_ROUNDING = 1e-13


def exponentiated_gradient(task: Task, bounds: Certificate, random: np.random.Generator) -> Steps:
    """Each example's multipliers are a distribution α(y) ∝ exp θ(y), so sum-product gives its z.

    A step multiplies α(y) by exp(η·violation(y)), which adds to θ. Each example has its own rate
    η, which halves until the dual objective rises, and then grows a little.
    """
    examples, weights = ExampleList(task), np.zeros(task.model.size)
    oracles = [SumProduct(example.graph) for example in examples]
    rates, thetas, rows = np.full(len(examples), _FIRST_RATE), [], []
    for example, oracle in zip(examples, oracles, strict=True):
        # The first distributions lean toward the truth, so that w starts small.
        unary, tables = example.qualities(example.slope(np.zeros(len(weights))))
        thetas.append((np.where(unary > 0, -5.0, 0.0), tables))
        rows.append(example.row(*oracle.marginals(*thetas[-1])[1:]))
        example.add(rows[-1], example.C, weights)
    while True:
        for _ in passes_per_round(task):
            for j, example in examples.shuffled(random, bounds.deadline):
                slope = example.slope(weights)
                unary, tables = example.qualities(slope)
                for _ in range(_MOST_HALVINGS):
                    theta = thetas[j][0] + rates[j] * unary, thetas[j][1] + rates[j] * tables
                    change = example.row(*oracles[j].marginals(*theta)[1:]) - rows[j]
                    bounds.oracle_calls += 1
                    if change @ slope >= example.C * example.norm(change) / 2 - _ROUNDING:
                        thetas[j], rows[j] = theta, rows[j] + change
                        example.add(change, example.C, weights)
                        rates[j] = min(rates[j] * _GROWTH, _HIGHEST_RATE)
                        break
                    rates[j] /= 2
        bounds.offer_dual(task.dual_point(examples.as_rows(rows)))
        yield check_primal(task, bounds, weights)
