"""The integer program, solved by HiGHS's branch and cut."""

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, segment_argmax
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import Answers, magnitudes
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.maxsum.sizes import centred
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.highs import COST_SCALE, LocalPolytope, is_infeasible, variable_counts
from qpmaxsum.oracles.trws import TRWS
from qpmaxsum.solvers.highs import run

MAX_VARIABLES = 1_000_000
# HiGHS's defaults: it prunes a branch that gains less than the first, and may overlook a cost of
# the second in each factor.
_PRUNING_TOLERANCE, _DUAL_TOLERANCE = 1e-6, 1e-7


class MILP(Oracle):
    """Exact on any graph, given time. The bound is HiGHS's own, widened by its tolerances."""

    name = "milp"

    def accepts(self, tables: FloatArray) -> BoolArray:
        return variable_counts(self.graphs) <= MAX_VARIABLES

    def objection(self, graph: int, tables: FloatArray) -> str:
        size = variable_counts(self.graphs)[graph]
        return f"its integer program has {size:,} variables, and the limit is {MAX_VARIABLES:,}"

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        for graph, nodes, problem in self.singly(unary, tables, chosen):
            answer = _solve_one(*problem, deadline)
            answers.labels[nodes] = answer.labels
            answers.upper_bounds[graph] = answer.upper_bounds[0]


def _solve_one(graph: Graphs, unary: FloatArray, tables: FloatArray, deadline: float) -> Answers:
    # HiGHS may stop with no labeling or no bound, so both are in hand before it starts.
    answer = TRWS(graph).solve(unary, tables, deadline)
    theta, start = polytope.flat_qualities(graph, unary, tables), polytope.factor_start(graph)
    # HiGHS's tolerances grow with the largest cost, so it sees no offset, and no quality that lies
    # further below its factor's maximum than the whole labeling in hand does.
    costs = centred(theta, start)
    costs[costs < 2 * costs[polytope.chosen_entries(graph, answer.labels)].sum()] = -np.inf
    unit = (magnitudes(costs).max() or 1.0) / COST_SCALE
    highs = LocalPolytope(graph).maximise(costs / unit, deadline, integer=True)
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.setOptionValue("mip_abs_gap", 0.0)
    run(highs)
    if is_infeasible(highs) and answer.values[0] == -np.inf:
        answer.upper_bounds[0] = -np.inf
    elif (solution := highs.getSolution()).value_valid:
        labels = segment_argmax(np.array(solution.col_value[: len(unary)]), graph.label_start)
        if graph.qualities(unary, tables, labels) > answer.values:
            answer.labels = labels
        allowance = _PRUNING_TOLERANCE + _DUAL_TOLERANCE * (len(start) - 1)
        least_loss = unit * max(highs.getInfo().mip_dual_bound - allowance, 0)
        bound = polytope.heights(graph, unary, tables) - least_loss
        answer.upper_bounds = np.minimum(answer.upper_bounds, bound)
    return answer
