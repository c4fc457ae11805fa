"""The conditional log loss and softmax-margin, over the exponential cone."""

from itertools import pairwise
from typing import Any

import cvxpy as cp

from qpmaxsum.solvers.model import Model, formulation


@formulation
def log_loss(crf: Any, X: Any, y: Any) -> Model:
    """Minimise ½‖w‖² + C Σ_j log Σ_y exp(b − ⟨w, z⟩), with a term for every labeling y.

    It is the problem of a `MaxSumCRF`, for tiny samples. b is the labeling's loss under
    softmax-margin, and else zero. The variables are "weights" and "slacks", and the constraint
    "partition" holds each slack above its example's logarithm. Under `penalty="l1"`, the 1-norm
    replaces ½‖w‖².
    """
    if crf.loss not in ("log", "softmax_margin"):
        raise ValueError(f"log_loss takes loss='log' or 'softmax_margin', not {crf.loss!r}")
    rows = crf._local_problem(X, y).all_rows()
    b = rows.b * (crf.loss == "softmax_margin")

    w = cp.Variable(rows.z.shape[1], name="weights")
    xi = cp.Variable(len(rows.C), name="slacks")
    logarithms = [cp.log_sum_exp(b[i:k] - rows.z[i:k] @ w) for i, k in pairwise(rows.row_start)]
    constraints = {"partition": cp.hstack(logarithms) <= xi}
    penalty, definitions = rows.objective.regulariser.to_cvxpy(w)
    return Model(cp.Minimize(penalty + rows.C @ xi), constraints | definitions)
