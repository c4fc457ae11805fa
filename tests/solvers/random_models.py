"""Seeded LPs and QPs that are feasible and bounded, with every kind of variable and term."""

import cvxpy as cp
import numpy as np

from qpmaxsum.formulations import Model

KINDS = ["linear", "diagonal", "least_squares", "quad_form", "piecewise"]
TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def random_model(seed, kind):
    """The point of all zeros but `boxed` is strictly within the inequalities."""
    rng, inf = np.random.default_rng(seed), np.inf
    table = cp.Variable((2, 3), name="table", nonneg=bool(seed % 3), nonpos=not seed % 3)
    lower, upper = np.array([-inf, -1, 0, -2, -inf, 0.5]), np.array([inf, inf, 2, 3, 0, 0.5])
    boxed = cp.Variable(6, name="boxed", bounds=[lower, upper])
    free, level = cp.Variable((3, 2), name="free"), cp.Variable(name="level")
    x = cp.hstack([cp.vec(table, order="F"), boxed, cp.vec(free, order="C"), level])
    price = cp.Parameter(19, name="price", value=rng.normal(size=19))
    constraints = {
        "mixed": rng.normal(size=(2, 3)) @ free + table[:, :2] <= rng.uniform(1, 2, (2, 2)),
        "balance": table.T[:2] + rng.normal() * free[1:] == level,
        "floor": x >= -rng.uniform(1, 3, 19),
        "ceiling": cp.NonNeg(rng.uniform(1, 3, 19) - x),
        "total": cp.sum(boxed) + level == 0.5,
    }
    root = rng.normal(size=(4, 19))
    curved = {
        "linear": 0,
        "diagonal": cp.sum_squares(table - 1)
        + rng.uniform(1, 2, 4) @ cp.square(boxed[:4])
        + cp.sum_squares(free) / 2,
        "least_squares": cp.sum_squares(root @ x - 1) + 3 * cp.square(level),
        "quad_form": cp.quad_form(boxed - 1, root[:, :6].T @ root[:, :6] + np.eye(6) / 10)
        + cp.quad_form(root[:2] @ x, np.array([[2.0, 1], [1, 2]])),
        "piecewise": cp.norm1(free - 1)
        + cp.sum(cp.max(table, axis=0))
        + cp.sum_squares(cp.pos(root @ x))
        + cp.sum(cp.huber(boxed, 0.3)),
    }[kind]
    if kind == "piecewise":
        constraints["size"] = cp.abs(free) + cp.maximum(table.T, level) <= 1.5
    cost = price @ x + curved + 7
    return Model(cp.Maximize(-cost) if seed % 2 else cp.Minimize(cost), constraints)


def lagrangian_bound(model, multipliers):
    """The Lagrangian's optimum near the solution that the model holds, by cvxpy alone.

    It is the model's optimum exactly when the multipliers are optimal. A box around the solution
    keeps their rounding errors from making it unbounded.
    """
    sense = 1 if isinstance(model.objective, cp.Minimize) else -1
    lagrangian = sense * model.objective.expr
    for name, constraint in model.constraints.items():
        side = -constraint.expr if isinstance(constraint, cp.NonNeg) else constraint.expr
        is_equation = isinstance(constraint, cp.constraints.Equality)
        assert is_equation or (multipliers[name] >= -1e-9).all()
        prices = multipliers[name] if is_equation else np.maximum(multipliers[name], 0)
        lagrangian += cp.sum(cp.multiply(prices, side))
    box = [cp.abs(x - x.value) <= 1 for x in model.variables.values()]
    return sense * cp.Problem(cp.Minimize(lagrangian), box).solve("CLARABEL")
