"""Extragradient steps on the saddle point in w and the marginals (after Taskar et al. 2005).

    min over w, φ   max over μ   ½‖w‖² + Σ_j C_j ⟨θ_j(w) + loss_j + Rφ_j, μ_j − truth_j⟩

The potentials φ price marginalisation. So μ is only kept on one simplex for each node and edge,
and the projection is simple on any graph.
"""

from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._clock import now
from qpmaxsum._kernel import kernel
from qpmaxsum.learning.algorithms.rounds import Steps, check_dual, check_primal
from qpmaxsum.learning.certificate import Certificate
from qpmaxsum.learning.task import Task
from qpmaxsum.maxsum import polytope

_STEPS_PER_ROUND, _PROBES = 40, 16


class Point(NamedTuple):
    weights: FloatArray
    potentials: FloatArray
    marginals: FloatArray


def extragradient(task: Task, bounds: Certificate, random: np.random.Generator) -> Steps:
    """Look ahead by one step, then step from the old point with the gradient found there.

    The step halves whenever the gradient changed too much on the way. Each round starts from the
    last one's mean, and rebalances the two players' steps by how far each moved.
    """
    margin, model = task.part(0, task.n_samples), task.model
    batch, graphs = margin.batch, margin.batch.graphs
    R, start = polytope.transformation_matrix(graphs), polytope.factor_start(graphs)
    truth, C = polytope.indicator(graphs, margin.truth), margin.prices(task.examples.C)
    relative_C = C / C.max()

    def pull_of(masses: FloatArray) -> FloatArray:
        return batch.adjoint(*polytope.summed_by_table(graphs, masses))

    # Each variable's step is inverse to its column's squared norm, which random probes estimate.
    probes = (pull_of(random.normal(size=len(truth))) ** 2 for _ in range(_PROBES))
    weight_rates = 1 / (1 + C.max() * sum(probes) / _PROBES)
    potential_rate = 1 / (C.max() * (model.n_labels + 1))

    def descent(point: Point) -> Point:
        unary, tables = batch.qualities(model.expand(point.weights))
        theta = polytope.flat_qualities(graphs, unary + margin.loss, tables) + R @ point.potentials
        excess = C * (point.marginals - truth)
        weights = -weight_rates * pull_of(excess)
        return Point(weights, -potential_rate * (excess @ R), relative_C * theta)

    def moved(point: Point, direction: Point) -> Point:
        marginals = point.marginals + step * balance * direction.marginals
        _project_on_simplices(start, marginals)
        weights, potentials = (
            a + step / balance * b for a, b in zip(point[:2], direction, strict=False)
        )
        # The norm's part of the step is taken exactly, so that it never limits the step.
        return Point(weights / (1 + step / balance * weight_rates), potentials, marginals)

    def distances(a: Point, b: Point) -> FloatArray:
        """The two players' squared distances."""
        w, phi, mu = (x - y for x, y in zip(a, b, strict=True))
        return np.array([w @ (w / weight_rates) + phi @ phi / potential_rate, C.max() * (mu @ mu)])

    point, step, balance = Point(np.zeros(model.size), np.zeros(R.shape[1]), truth), 1.0, 1.0
    while True:
        first, sums = point, [np.zeros_like(part) for part in point]
        for _ in range(_STEPS_PER_ROUND):
            here = descent(point)
            while True:
                if now() > bounds.deadline:
                    raise TimeoutError
                ahead = moved(point, here)
                there = descent(ahead)
                change = step**2 * distances(here, there) @ [1 / balance, balance]
                if change <= 0.8 * distances(point, ahead) @ [balance, 1 / balance] + 1e-30:
                    break
                step /= 2
            point, step = moved(point, there), step * 1.05
            sums = [total + part for total, part in zip(sums, ahead, strict=True)]
        point = Point(*(total / _STEPS_PER_ROUND for total in sums))
        primal, dual = distances(first, point)
        if min(primal, dual) > 1e-20:
            balance = max(np.sqrt(balance * np.sqrt(dual / primal)), weight_rates.min())
        feasible = polytope.into_polytope(graphs, point.marginals)
        check_dual(bounds, task.dual_point(margin.marginal_rows(feasible)))
        yield check_primal(task, bounds, point.weights)


@kernel
def _project_on_simplices(start: IntArray, values: FloatArray) -> None:
    """Lower each segment by the level at which what stays above zero sums to one."""
    for segment in range(len(start) - 1):
        own = values[start[segment] : start[segment + 1]]
        level, count = -np.inf, len(own) + 1
        while True:
            total, above = 0.0, 0
            for value in own:
                if value > level:
                    total, above = total + value, above + 1
            if above >= count or above == 0:
                break
            level, count = (total - 1) / above, above
        for index in range(len(own)):
            own[index] = max(own[index] - level, 0.0)
