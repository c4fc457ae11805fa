"""Anytime search: branch and bound, fed with labelings by two heuristics."""

from collections.abc import Iterator

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray
from qpmaxsum._clock import now
from qpmaxsum.maxsum.answers import Answers
from qpmaxsum.maxsum.polytope import transformed
from qpmaxsum.oracles.annealing import annealing_steps
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.branching import BranchAndBound
from qpmaxsum.oracles.incumbent import Incumbent
from qpmaxsum.oracles.near_maximal import NearMaximal
from qpmaxsum.oracles.trws import TRWS

# The heuristics sort and copy the qualities, which cannot be cut short by the clock.
_MOST_PAIRS_FOR_HEURISTICS = 3_000_000


class Search(Oracle):
    """Exact on any graph, given time. Stopped early, it gives its best labeling and a true bound.

    Its methods take turns by the work that they have done, never by the clock, so a search that
    is not stopped always gives the same answer.
    """

    name = "search"

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        for graph, nodes, problem in self.singly(unary, tables, chosen):
            best = Incumbent(*problem)
            best.offer(answers.labels[nodes])
            self._search(best, deadline)
            answers.labels[nodes], answers.upper_bounds[graph] = best.labels, best.bound

    def _search(self, best: Incumbent, deadline: float, budget: float = np.inf) -> None:
        branching = BranchAndBound(best)
        methods = {branching.steps(): 0.0, annealing_steps(best): 0.0}
        weights = dict(zip(methods, [1.0, 4.0], strict=True))
        if best.graph.pair_start[-1] <= _MOST_PAIRS_FOR_HEURISTICS:
            near_maximal = _near_maximal_steps(best, branching)
            methods[near_maximal], weights[near_maximal] = 0.0, 0.5
        while not best.is_proved and budget > 0:
            method = min(methods, key=methods.__getitem__)
            work = next(method, np.inf)
            methods[method] += weights[method] * work
            budget -= work if work < np.inf else 0
            if now() > deadline:
                break


def _near_maximal_steps(best: Incumbent, branching: BranchAndBound) -> Iterator[float]:
    """First on the qualities as given, then on the equivalent ones that bound the problem."""
    yield from NearMaximal(best.graph, best.incidence, best.unary, best.tables).steps(best)
    graph, unary, tables = transformed(
        best.graph, best.unary, best.tables, branching.root_potentials
    )
    yield from NearMaximal(graph, best.incidence, unary, tables).steps(best)


class BriefSearch(Search):
    """TRW-S on the whole batch, and then a search where it leaves a gap.

    Without a deadline, each search gets a fixed amount of work.
    """

    _BUDGET = 8e8

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        trws = TRWS(self.graphs)
        trws.max_iterations = 30
        trws.fill_bounded(unary, tables, chosen, answers, deadline)
        answers.values = self.graphs.qualities(unary, tables, answers.labels)
        unproved = chosen & ~answers.are_optimal(self.graphs, unary, tables)
        for graph, nodes, problem in self.singly(unary, tables, unproved):
            if now() > deadline:
                break
            best = Incumbent(*problem)
            best.offer(answers.labels[nodes])
            best.offer_bound(answers.upper_bounds[graph])
            self._search(best, deadline, self._BUDGET if deadline == np.inf else np.inf)
            answers.labels[nodes], answers.upper_bounds[graph] = best.labels, best.bound
