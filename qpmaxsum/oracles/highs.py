"""The local polytope as a HiGHS model, for the oracles that solve it again and again.

It is `formulations.lp_relaxation` without cvxpy's compilation. Tests hold the two equal.
"""

import highspy
import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._clock import now
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.graphs import Graphs

# HiGHS's tolerances are absolute. With the largest cost at this size they fall below our own.
COST_SCALE = 1e5


def variable_counts(graphs: Graphs) -> IntArray:
    """The size of each graph's LP."""
    labels = np.diff(graphs.label_start[graphs.node_start])
    return labels + np.diff(graphs.pair_start[graphs.edge_start])


class LocalPolytope:
    """Each node's β sums to one (the first rows), and −Rᵀβ = 0 (whose multipliers are φ)."""

    def __init__(self, graphs: Graphs) -> None:
        self.graphs = graphs
        self.transformation = polytope.transformation_matrix(graphs)
        normalisation = polytope.factor_matrix(graphs)[: graphs.n_nodes]
        self._matrix = sparse.vstack([normalisation, -self.transformation.T], format="csc")

    def maximise(self, costs: FloatArray, deadline: float, integer: bool = False) -> highspy.Highs:
        """A solver that is ready to run. A cost of −∞ fixes its variable at zero."""
        matrix = self._matrix
        n_rows, n_columns = matrix.shape
        allowed = costs > -np.inf
        right_side = (np.arange(n_rows) < self.graphs.n_nodes).astype(float)
        # Whole node marginals force whole pair marginals.
        is_integer = integer & (np.arange(n_columns) < self.graphs.label_start[-1])
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("time_limit", max(deadline - now(), 0.0))
        highs.passModel(
            *(n_columns, n_rows, matrix.nnz),
            *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0),
            np.where(allowed, -costs, 0.0),
            *(np.zeros(n_columns), np.where(allowed, np.inf, 0.0)),
            *(right_side, right_side),
            *(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data),
            is_integer.astype(np.int32),
        )
        return highs


def is_infeasible(highs: highspy.Highs) -> bool:
    statuses = highspy.HighsModelStatus
    return highs.getModelStatus() in (statuses.kInfeasible, statuses.kUnboundedOrInfeasible)


def is_solved(highs: highspy.Highs) -> bool:
    return highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
