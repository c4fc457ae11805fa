"""Online steps, against their definitions."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import qpmaxsum as qm
from tests.reference_qp import all_rows, flat_weights, planted_data, tiny_data


def one_step(graph, **options):
    """The weights before and after a step, and the rows of the example that it saw."""
    X, y = tiny_data(0, graph, sizes=(3, 4, 3, 4))
    online = qm.MaxSumOnline(average=False, labels=range(3), **options).partial_fit(X[:3], y[:3])
    before = flat_weights(online)
    [(z, b)] = all_rows(X[3:], y[3:], 3)
    return before, flat_weights(online.partial_fit(X[3:], y[3:])), z, b


@pytest.mark.parametrize("graph", ["chain", "loopy"])
@pytest.mark.parametrize("C", [0.01, 10.0])
@pytest.mark.parametrize(("update", "augmented"), [("passive_aggressive", True), ("mira", False)])
def test_the_passive_aggressive_step_solves_its_qp(graph, C, update, augmented):
    before, after, z, b = one_step(graph, update=update, C=C, cost_augmented=augmented)
    rival, w = np.argmax(augmented * b - z @ before), cp.Variable(len(before))
    cp.Problem(
        cp.Minimize(cp.sum_squares(w - before) / 2 + C * cp.pos(b[rival] - z[rival] @ w))
    ).solve(solver="CLARABEL")
    assert np.abs(after - before).max() > 1e-3
    assert after == pytest.approx(w.value, abs=1e-6)


@pytest.mark.parametrize("graph", ["chain", "loopy"])
def test_the_perceptron_and_dual_coordinate_ascent_steps(graph):
    before, after, z, b = one_step(graph, update="perceptron")
    assert after - before == pytest.approx(z[np.argmin(z @ before)])
    for loss in "perceptron", "hinge", "log":
        before, after, z, b = one_step(graph, update="dual_coordinate_ascent", loss=loss)
        violations = (loss == "hinge") * b - z @ before
        value, direction = violations.max(), z[violations.argmax()]
        if loss == "log":
            value, direction = logsumexp(violations), softmax(violations) @ z
        assert value > 0
        assert after - before == pytest.approx(min(1, value / (direction @ direction)) * direction)


def test_partial_fits_add_up_to_a_fit_even_across_a_file(tmp_path):
    X, y = tiny_data(1, "chain")
    whole = qm.MaxSumOnline(max_iter=1, shuffle=False).fit(X, y)
    last, steps = qm.MaxSumOnline(labels=range(3), average=False), []
    parts = qm.MaxSumOnline(labels=range(3))
    for sample, labels in zip(X, y, strict=True):
        steps.append(flat_weights(last.partial_fit([sample], [labels])))
        qm.save(parts.partial_fit([sample], [labels]), tmp_path / "model")
        parts = qm.load(tmp_path / "model")
    assert flat_weights(parts) == pytest.approx(flat_weights(whole))
    assert flat_weights(whole) == pytest.approx(np.mean(steps, axis=0))
    with pytest.raises(ValueError, match="label 7"):
        parts.partial_fit(X[:1], [[7, 0, 0]])


@pytest.mark.parametrize(
    "options",
    [{"update": "perceptron"}, {}, {"update": "dual_coordinate_ascent", "loss": "log"}],
)
def test_each_learns_planted_data(options):
    X, y = planted_data(0, "chain", n_samples=40)
    assert qm.MaxSumOnline(**options).fit(X[:30], y[:30]).score(X[30:], y[30:]) >= 0.9
