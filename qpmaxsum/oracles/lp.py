"""The LP relaxation [3], solved by HiGHS and rounded."""

from functools import cached_property
from typing import Any

import numpy as np

from qpmaxsum._arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    segment_argmax,
    segment_maxima,
)
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import Answers, magnitudes
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.highs import (
    COST_SCALE,
    LocalPolytope,
    is_infeasible,
    is_solved,
    variable_counts,
)
from qpmaxsum.oracles.local_search import climb
from qpmaxsum.solvers.highs import run

MAX_VARIABLES = 5_000_000


class LP(Oracle):
    """Bounds each problem by its height under the LP's multipliers, so HiGHS is not trusted.

    The batch is one block-diagonal LP, and each call starts from the basis of the last.
    """

    name = "lp"
    solves_relaxation = may_leave_gap = True
    _basis: Any = None

    @cached_property
    def _polytope(self) -> LocalPolytope:
        return LocalPolytope(self.graphs)

    def accepts(self, tables: FloatArray) -> BoolArray:
        return variable_counts(self.graphs) <= MAX_VARIABLES

    def objection(self, graph: int, tables: FloatArray) -> str:
        size = variable_counts(self.graphs)[graph]
        return f"its LP has {size:,} variables, and the limit is {MAX_VARIABLES:,}"

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        graphs = self.graphs
        theta, start = polytope.flat_qualities(graphs, unary, tables), polytope.factor_start(graphs)
        factor_graph = polytope.factor_graphs(graphs)
        entry_graph = np.repeat(factor_graph, np.diff(start))
        largest = np.zeros(graphs.n_graphs)
        np.maximum.at(largest, factor_graph, segment_maxima(magnitudes(theta), start))
        unit = (np.where(largest > 0, largest, 1.0) / COST_SCALE)[entry_graph]

        highs = self._polytope.maximise(np.where(chosen[entry_graph], theta / unit, 0), deadline)
        if self._basis is not None:
            highs.setBasis(self._basis)
        run(highs)
        if is_infeasible(highs) and chosen.sum() == 1:
            answers.upper_bounds[chosen] = -np.inf
            return
        solution = highs.getSolution()
        if solution.dual_valid:
            potentials = -np.nan_to_num(solution.row_dual)[graphs.n_nodes :]
            moved = theta + unit * (self._polytope.transformation @ potentials)
        else:
            moved = theta
        heights = [np.bincount(factor_graph, segment_maxima(q, start)) for q in (theta, moved)]
        answers.upper_bounds[chosen] = np.minimum(*heights)[chosen]

        candidates = [segment_argmax(moved[: len(unary)], graphs.label_start)]
        if is_solved(highs):
            self._basis = highs.getBasis()
            marginals = np.clip(solution.col_value, 0, 1)
            answers.marginals = np.where(chosen[entry_graph], marginals, np.nan)
            candidates = self._roundings(marginals[: len(unary)])
        self._keep_best(candidates, unary, tables, chosen, answers.labels)

    def _roundings(self, marginals: FloatArray) -> list[IntArray]:
        """Each node's likeliest label, and its median, which is optimal if g is supermodular."""
        start = self.graphs.label_start
        cumulative = np.cumsum(marginals)
        cumulative -= np.repeat((cumulative - marginals)[start[:-1]], np.diff(start))
        # Just off one half, where the common fractional vertices would tie.
        median = segment_argmax(cumulative > 0.4987, start)
        return [segment_argmax(marginals, start), median]

    def _keep_best(
        self,
        candidates: list[IntArray],
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        labels: IntArray,
    ) -> None:
        graphs = self.graphs
        best = np.full(graphs.n_graphs, -np.inf)
        for candidate in candidates:
            climb(graphs, self.incidence, unary, tables, chosen, candidate)
            values = graphs.qualities(unary, tables, candidate)
            better = np.repeat(chosen & (values >= best), np.diff(graphs.node_start))
            labels[better], best = candidate[better], np.maximum(best, values)
