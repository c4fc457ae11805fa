"""Sequential minimal optimisation of the factored dual (Taskar, Guestrin and Koller 2003)."""

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.learning.algorithms.rounds import Steps, check_primal, passes_per_round
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.example import ExampleList, line_search
from qpmaxsum.learning.task import Task
from qpmaxsum.maxsum import polytope
from qpmaxsum.oracles.auto import AutoRelaxed
from qpmaxsum.oracles.base import Oracle

_NEGLIGIBLE = 1e-11


def smo(task: Task, bounds: Certificate, random: np.random.Generator) -> Steps:
    """Each example holds marginals μ. A step moves mass between two vertices of its polytope.

    It goes to the most violated one, from the least violated one that μ uses.
    """
    examples, weights = ExampleList(task), np.zeros(task.model.size)
    oracles = [AutoRelaxed(polytope.with_own_tables(example.graph)) for example in examples]
    marginals = [polytope.indicator(each.graph, each.margin.truth) for each in examples]
    while True:
        for _ in passes_per_round(task):
            for j, example in examples.shuffled(random, bounds.deadline):
                mu, slope = marginals[j], example.slope(weights)
                theta = polytope.flat_qualities(example.graph, *example.qualities(slope))
                best = _vertex(oracles[j], theta, mu)
                worst = _vertex(oracles[j], np.where(mu > _NEGLIGIBLE, -theta, -np.inf), mu)
                change = best - worst
                if (losing := change < -_NEGLIGIBLE).any():
                    row = example.row(*polytope.summed_by_table(example.graph, best))
                    row -= example.row(*polytope.summed_by_table(example.graph, worst))
                    longest = np.min(mu[losing] / -change[losing])
                    step = line_search(float(row @ slope), example.C * example.norm(row), longest)
                    mu += step * change
                    example.add(row, example.C * step, weights)
        bounds.oracle_calls += 2 * len(passes_per_round(task)) * len(examples)
        rows = [
            example.row(
                *polytope.summed_by_table(example.graph, polytope.into_polytope(example.graph, mu))
            )
            for example, mu in zip(examples, marginals, strict=True)
        ]
        bounds.offer_dual(task.dual_point(examples.as_rows(rows)))
        yield check_primal(task, bounds, weights)


def _vertex(oracle: Oracle, theta: FloatArray, fallback: FloatArray) -> FloatArray:
    """The point of the local polytope that maximises θ. Rounding can leave a face without one."""
    unary, tables = np.split(theta, [oracle.graphs.label_start[-1]])
    answers = oracle.solve(unary, tables)
    if answers.marginals is not None:
        return answers.marginals
    is_allowed = answers.values[0] > -np.inf
    return polytope.indicator(oracle.graphs, answers.labels) if is_allowed else fallback
