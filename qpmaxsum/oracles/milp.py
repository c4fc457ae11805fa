"""The integer program, solved by HiGHS's branch and cut."""

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, segment_argmax
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import Answers, magnitudes
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.highs import COST_SCALE, LocalPolytope, is_infeasible, variable_counts
from qpmaxsum.oracles.trws import TRWS

MAX_VARIABLES = 1_000_000


class MILP(Oracle):
    """Exact on any graph, given time. The bound is HiGHS's own, and holds to its tolerances."""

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
    theta = polytope.flat_qualities(graph, unary, tables)
    unit = (magnitudes(theta).max() or 1.0) / COST_SCALE
    highs = LocalPolytope(graph).maximise(theta / unit, deadline, integer=True)
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.run()
    if is_infeasible(highs) and answer.values[0] == -np.inf:
        answer.upper_bounds[0] = -np.inf
    elif (solution := highs.getSolution()).value_valid:
        labels = segment_argmax(np.array(solution.col_value[: len(unary)]), graph.label_start)
        if graph.qualities(unary, tables, labels) > answer.values:
            answer.labels = labels
        bound = -unit * highs.getInfo().mip_dual_bound
        answer.upper_bounds = np.minimum(answer.upper_bounds, bound)
    return answer
