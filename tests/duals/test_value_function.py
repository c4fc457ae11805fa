"""The slopes from the multipliers are the optimum's finite differences."""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.formulations import Model, SolverWarning

TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
PLACES = ["cost", "side", "equation", "matrix", "bound", "square", "kink", "curved"]


def model_with(theta, places, maximises):
    def at(place):
        return theta if place in places else 1.0

    rng = np.random.default_rng(3)
    x = cp.Variable(4, name="x", bounds=[-at("bound"), 3])
    cost = [-4, 3, -2, 5] @ x + at("cost") * (x[0] + 2) + 9 * cp.abs(x[2] - at("kink") / 2)
    if "square" in places:
        cost += theta * cp.sum_squares(rng.normal(size=(2, 4)) @ x - theta) / 9
    constraints = {
        "most": at("matrix") * x[0] + x[2] <= at("side") + cp.exp(at("curved")) / 9,
        "equal": x[1] - 2 * x[3] == at("equation") / 3,
    }
    return Model(cp.Maximize(-cost) if maximises else cp.Minimize(cost), constraints)


@pytest.mark.parametrize("maximises", [False, True])
@pytest.mark.parametrize("places", [*([place] for place in PLACES), PLACES], ids="-".join)
def test_slopes(places, maximises):
    model = model_with(cp.Parameter(name="theta", nonneg=True), places, maximises)
    table = qm.duals.value_function(model, "theta", [0.83])
    low, high = (
        model_with(0.83 + step, places, maximises).problem.solve("CLARABEL", **TIGHT)
        for step in (-1e-4, 1e-4)
    )
    assert abs(high - low) > 1e-5
    assert table["value"][0] == pytest.approx((low + high) / 2, abs=1e-5)
    assert table["slope"][0] == pytest.approx((high - low) / 2e-4, rel=1e-4)


def three_phases(sign=1):
    """Infeasible below 0, and unbounded above 2."""
    x, theta = cp.Variable(2, name="x", nonneg=True), cp.Parameter(name="$theta", value=1)
    cost = (2 - theta) * x[0] - 3 * x[1]
    objective = cp.Minimize(cost) if sign > 0 else cp.Maximize(-cost)
    return Model(objective, {"most": x[1] <= theta}), theta


@pytest.mark.parametrize("solver", ["HIGHS", "CLARABEL"])
@pytest.mark.parametrize("sign", [1, -1])
def test_statuses_and_that_nothing_changes(sign, solver):
    model, theta = three_phases(sign)
    model.solve()
    table = qm.duals.value_function(model, theta, [3, -1, 0.5], solver)
    assert table["status"].tolist() == ["unbounded", "infeasible", "optimal"]
    assert (sign * table["value"]).tolist() == pytest.approx([-np.inf, np.inf, -1.5])
    assert table["slope"].isna().tolist() == [True, True, False]
    assert (theta.value, model.problem.value) == (1, -3 * sign)
    assert model.variables["x"].value.tolist() == [0, 1]


def test_slopes_beside_huge_data_and_at_tiny_values():
    x, theta = cp.Variable(name="x"), cp.Parameter(name="theta", nonneg=True)
    model = Model(cp.Minimize(x), {"least": x >= 1e12 + 3 * theta})
    table = qm.duals.value_function(model, theta, [0, 1e-17, 1e9])
    assert table["slope"].tolist() == pytest.approx([3, 3, 3])
    assert theta.value is None
    model = Model(cp.Minimize(x), {"least": x >= cp.inv_pos(theta)})
    assert qm.duals.value_function(model, theta, [1e-6])["slope"][0] == pytest.approx(-1e12)


def test_an_integer_model_has_values_without_slopes():
    n, theta = cp.Variable(2, name="n", integer=True), cp.Parameter(name="theta")
    model = Model(cp.Maximize(cp.sum(n)), {"most": n <= theta})
    table = qm.duals.value_function(model, theta, [0.5, 1.5])
    assert table["value"].tolist() == [0, 2]
    assert table["slope"].isna().all()


def test_a_limit_warns():
    with pytest.warns(SolverWarning, match="1 of 1 solves.*user_limit"):
        table = qm.duals.value_function(*three_phases(), [1], "CLARABEL", max_iter=1)
    assert table["value"].isna().all()


def test_bad_arguments():
    x, theta = cp.Variable(2), cp.Parameter(name="theta", nonneg=True, value=2)
    prices = cp.Parameter(2, name="prices", value=[1, 1])
    model = Model(cp.Minimize(prices @ x), {"least": x >= theta})
    for parameter, values, reason in [
        ("other", [1], "not in the model, which has 'prices', 'theta'"),
        (prices, [1], "must be a scalar"),
        (theta, [], "at least one"),
        (theta, [np.nan], "finite"),
        (theta, [1, -1], "theta cannot be -1"),
    ]:
        with pytest.raises(ValueError, match=reason):
            qm.duals.value_function(model, parameter, values)
    assert theta.value == 2


def test_the_picture():
    table = qm.duals.value_function(*three_phases(), [3, -1, 0.5, 1.5])
    ax = qm.plot.value_function(table)
    ax.figure.canvas.draw()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [np.nan, -1.5, -4.5, np.nan])
    runs = np.diff(ax.collections[0].get_segments(), axis=1)[:, 0]
    np.testing.assert_allclose(runs[:, 1] / runs[:, 0], [-3, -3])
    assert [patch.get_label() for patch in ax.patches] == ["infeasible", "unbounded"]
    assert ax.get_xlabel() == r"\$theta"
    plt.close(ax.figure)
