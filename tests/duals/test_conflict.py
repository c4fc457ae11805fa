"""A conflict is infeasible, is feasible without any one member, and has multipliers to prove it."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import qpmaxsum as qm
from benchmarks import data
from qpmaxsum.formulations import Model


def is_feasible(form, members):
    """With only these (kind, label) pairs of the model's own rows and bounds."""

    def kept(kind, names):
        return names.is_auxiliary | np.array([(kind, name) in members for name in names], bool)

    g, a = kept("row", form.inequalities), kept("row", form.equations)
    lower = np.where(kept("lower bound", form.columns), form.lb, -np.inf)
    upper = np.where(kept("upper bound", form.columns), form.ub, np.inf)
    rows = form.G[g], form.h[g], form.A[a], form.b[a]
    return {0: True, 2: False}[linprog(0 * form.q, *rows, np.column_stack([lower, upper])).status]


def assert_irreducible(model):
    form, table = model.standard_form(), qm.duals.conflict(model)
    members = {(row.kind, row.label) for row in table.itertuples() if row.kind != "definition"}
    bounds = {(kind, name) for kind in ("lower bound", "upper bound") for name in form.columns}
    assert not is_feasible(form, members)
    for member in members:
        assert is_feasible(form, (members | bounds if member[0] == "row" else members) - {member})
    return table


def assert_proof(model, table):
    """Σ multiplier · g(x) is 1 at random points, by the model's own expressions."""
    assert (table.query("sense != '=='")["multiplier"] > 0).all()
    for rng in map(np.random.default_rng, range(2)):
        for variable in model.variables.values():
            variable.save_value(rng.normal(size=variable.shape))
        total = 0
        for row in table.to_dict("records"):
            if row["kind"] == "row":
                excess = np.asarray(model.constraints[row["name"]].expr.value)[row["index"]]
            else:
                excess = model.variables[row["name"]].value[row["index"]] - row["right_side"]
            total += row["multiplier"] * (-excess if row["kind"] == "lower bound" else excess)
        assert total == pytest.approx(1, rel=1e-6)


def random_infeasible(seed):
    rng = np.random.default_rng(seed)
    x = cp.Variable((2, 3), name="x", bounds=[-1, np.where(rng.random((2, 3)) < 0.5, 2, np.inf)])
    rows = rng.integers(-2, 3, (14, 6)) * (rng.random((14, 6)) < 0.6)
    sides, shares = rng.integers(-2, 4, 14), rng.integers(0, 2, 14)
    scale = 10.0 ** rng.integers(-3, 6, 12)
    left = rows @ cp.vec(x, order="F")
    constraints = {
        "most": cp.multiply(scale, left[:12]).reshape((3, 4), "C")
        <= (scale * sides[:12]).reshape(3, 4),
        "equal": left[12:] == sides[12:],
        "least": shares @ left >= shares @ sides + 1,
    }
    return Model(cp.Minimize(cp.sum_squares(x)) if seed % 2 else cp.Maximize(x[0, 0]), constraints)


@pytest.mark.parametrize("seed", range(20))
def test_random_models(seed):
    model = random_infeasible(seed)
    assert_proof(model, assert_irreducible(model))


@pytest.mark.skipif(not data.FOLDER.is_dir(), reason="the real data sets are absent")
def test_woodinfe():
    model = Model.read(data.FOLDER / "standard_problems" / "woodinfe.mps")
    assert_proof(model, assert_irreducible(model))


def test_members_are_written_out():
    x = cp.Variable(3, name="x", bounds=[0, 1])
    rows = {"loose": cp.sum(x) <= 9, "need": 2 * x[0] - x[2] + 1 >= 5}
    table = qm.duals.conflict(Model(cp.Minimize(0), rows))
    assert table[["left_side", "sense", "right_side", "multiplier"]].to_numpy().tolist() == [
        ["2 x[0] - x[2]", ">=", 4, 0.5],
        ["x[2]", ">=", 0, 0.5],
        ["x[0]", "<=", 1, 1],
    ]
    assert x.value is None


def test_piecewise_linear_rows():
    x = cp.Variable(3, name="x", nonneg=True)
    rows = {"ball": cp.norm1(x) <= 1, "far": x >= [2, 1, 3], "top": cp.max(x) <= 5}
    table = assert_irreducible(Model(cp.Minimize(0), rows))
    assert table.query("kind != 'definition'")["name"].tolist() == ["ball", "far"]


@pytest.mark.parametrize("margin", [1e-6, 1, 1e9])
def test_a_long_chain_beside_huge_sides(margin):
    x = cp.Variable(500, name="x")
    rows = {"rise": x[1:] >= x[:-1], "fall": x[0] >= x[-1] + margin, "far": x <= 1e12}
    table = qm.duals.conflict(Model(cp.Minimize(0), rows))
    assert table["multiplier"].tolist() == pytest.approx([1 / margin] * 500)


@pytest.mark.parametrize("loose", [1e6, 1e12, 1e18])
def test_a_narrow_conflict_among_loose_bounds(loose):
    x = cp.Variable(20, name="x", bounds=[-loose, loose])
    rows = {"same": x[1:] == x[:-1], "twice": x[2:] >= x[:-2], "apart": x[3] >= x[5] + 1e-4}
    table = qm.duals.conflict(Model(cp.Minimize(0), rows))
    assert "apart" in table["label"].tolist()
    assert len(table) <= 3


def test_models_without_a_conflict():
    x, n = cp.Variable(name="x"), cp.Variable(name="n", boolean=True)
    for rows in {}, {"a": x <= 0.3, "b": x >= 0.1 + 0.2}, {"a": x == 1, "b": 2 * x == 2}:
        with pytest.raises(ValueError, match="model is feasible"):
            qm.duals.conflict(Model(cp.Minimize(x), rows))
    with pytest.raises(ValueError, match="relaxation is feasible"):
        qm.duals.conflict(Model(cp.Minimize(n), {"half": 2 * n == 1}))
    table = qm.duals.conflict(Model(cp.Minimize(n), {"two": n == 2}))
    assert table["kind"].tolist() == ["row", "upper bound"]
