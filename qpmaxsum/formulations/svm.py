"""The QP of Problems 4, 5 and 6 on a working set [26], and its dual [27]."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from qpmaxsum.constraints.rows import HARD
from qpmaxsum.constraints.working_set import WorkingSet
from qpmaxsum.solvers.model import Model, formulation


@formulation
def svm_primal(working_set: WorkingSet) -> Model:
    """Minimise ½‖w‖² + Σ_j C_j ξ_j subject to a working set's rows [26].

    The variables are "weights" and "slacks". The constraints are "hard", ⟨w, z_i⟩ ≥ b_i, and
    "margin", ⟨w, z_i⟩ ≥ b_i − ξ_j. Their multipliers, in that order, are the α of `svm_dual`.
    In Problem 6, w ends with the potentials, which the norm may leave out. A fit's
    `extra_constraints` are "extra_0", "extra_1" and so on. A fit with `penalty="l1"` gets `l1_lp`.
    """
    if working_set._examples.l1_prices is not None:
        return l1_lp(working_set)
    z, b, example, C = working_set.z, working_set.b, working_set.example, working_set.C
    hard, soft = example == HARD, example != HARD
    in_norm = z.shape[1] - working_set._examples.n_unregularised

    w = cp.Variable(z.shape[1], name="weights")
    xi = cp.Variable(len(C), name="slacks")
    constraints = {
        "hard": z[hard] @ w >= b[hard],
        "margin": z[soft] @ w >= b[soft] - xi[example[soft]],
        **(working_set._examples.extra(w) if working_set._examples.extra else {}),
    }
    return Model(
        cp.Minimize(cp.sum_squares(w[:in_norm] if in_norm < w.size else w) / 2 + C @ xi),
        constraints,
    )


@formulation
def svm_dual(working_set: WorkingSet) -> Model:
    """Maximise ⟨b, α⟩ − ½‖Σ_i α_i z_i‖² over a working set's multipliers [27].

    The variable is "multipliers". The constraints are "nonnegativity", α ≥ 0, and "budget":
    example j's multipliers sum to C_j. The multipliers of "budget" are the slacks ξ.
    "unregularised" makes Σ_i α_i z_i vanish on any weights that the primal's norm leaves out.
    """
    if working_set._examples.extra or working_set._examples.l1_prices is not None:
        raise ValueError(
            "[27] has no extra_constraints or L1 norm: read svm_primal's duals instead"
        )
    z, b, example, C = working_set.z, working_set.b, working_set.example, working_set.C
    soft = np.flatnonzero(example != HARD)
    example_sums = sparse.csr_array((np.ones(len(soft)), (example[soft], soft)))
    in_norm = z.shape[1] - working_set._examples.n_unregularised

    alpha = cp.Variable(len(b), name="multipliers")
    constraints = {
        "nonnegativity": alpha >= 0,
        "budget": example_sums @ alpha == C,
        "unregularised": z[:, in_norm:].T @ alpha == 0,
    }
    return Model(cp.Maximize(b @ alpha - cp.sum_squares(z[:, :in_norm].T @ alpha) / 2), constraints)


@formulation
def l1_lp(working_set: WorkingSet) -> Model:
    """Minimise ‖w‖₁ + Σ_j C_j ξ_j subject to a working set's rows. It is an LP.

    It has the parts of `svm_primal`, and "sizes" that "above" and "below" hold at |w| or more.
    """
    z, b, example, C = working_set.z, working_set.b, working_set.example, working_set.C
    hard, soft, prices = example == HARD, example != HARD, working_set._examples.l1_prices

    w = cp.Variable(z.shape[1], name="weights")
    sizes = cp.Variable(z.shape[1], name="sizes")
    xi = cp.Variable(len(C), name="slacks")
    constraints = {
        "hard": z[hard] @ w >= b[hard],
        "margin": z[soft] @ w >= b[soft] - xi[example[soft]],
        "above": w <= sizes,
        "below": -sizes <= w,
    }
    return Model(
        cp.Minimize((cp.sum(sizes) if prices is None else prices @ sizes) + C @ xi), constraints
    )


@formulation
def margin_lp(working_set: WorkingSet) -> Model:
    """The LP of Problems 1, 2 and 3: weights of least ‖w‖₁ with ⟨w, z_i⟩ ≥ 1 for each row.

    The strict inequalities ⟨w, z_i⟩ > 0 are homogeneous, so they have a solution exactly when this
    LP has one. The variable "weights" is w, "sizes" is |w|, and the rows are "margin".
    """
    z = working_set.z[np.flatnonzero(~working_set._rows.is_zero)]

    w = cp.Variable(z.shape[1], name="weights")
    sizes = cp.Variable(z.shape[1], name="sizes")
    constraints = {"margin": z @ w >= 1, "above": w <= sizes, "below": -sizes <= w}
    return Model(cp.Minimize(cp.sum(sizes)), constraints)
