"""Each picture shows the numbers that it claims to show."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.patches import Circle

import qpmaxsum as qm
from qpmaxsum import plot
from qpmaxsum.plot.style import BLUE
from tests.problems import grid_problem
from tests.reference_qp import tiny_data

# Matplotlib fails on the first if it reads it as mathematics, and legends skip the second.
NAMES = [r"$\nonsense$", "_b", "<c>"]


@pytest.fixture(autouse=True)
def drawn_and_closed():
    yield
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")


def marked(ax):
    circles = [patch for patch in ax.patches if isinstance(patch, Circle)]
    labels = [circle.get_facecolor() == to_rgba(BLUE) for circle in circles]
    return labels, [line.get_color() == BLUE for line in ax.lines]


def test_the_maxima_are_marked_before_and_after():
    problem = qm.MaxSumProblem([[3, 0], [0, 1]], [(0, 1)], [[2, -np.inf], [0, 2]])
    axes = plt.subplots(1, 2)[1]
    before, after = plot.transformation(problem, [1, 0, -1.5, 0], NAMES[:2], axes=axes)
    assert [before, after] == list(axes)
    assert marked(before) == ([True, False, False, True], [True, False, True])
    assert marked(after) == ([True, False, True, False], [False, False, True])
    assert (before.get_title(), after.get_title()) == ("before: height 6", "after: height 5.5")


def test_a_problem_may_have_any_shape():
    ragged = qm.MaxSumProblem([[1], [0, -np.inf], [0, 1, 2]], [(0, 2)], [np.zeros((1, 3))])
    assert marked(plot.problem(ragged))[0] == [True, True, False, False, False, True]
    assert marked(plot.problem(qm.MaxSumProblem([[0, 0]]))) == ([True, True], [])
    with pytest.raises(ValueError, match="positions"):
        plot.problem(ragged, positions=[(0, 0)])
    with pytest.raises(ValueError, match="a picture holds 2,000"):
        plot.problem(grid_problem(0, 20, np.eye(2)))


def test_a_cell_is_divided_by_its_marginals():
    shares = np.array([[[1, 0, 0], [0.25, 0, 0.75]]])
    ax = plot.marginals(shares, NAMES)
    cells = np.reshape(ax.images[0].get_array(), (2, -1))
    assert np.eye(3)[cells].mean(axis=1) == pytest.approx(shares[0])
    assert (*ax.get_xlim(), *ax.get_ylim()) == tuple(ax.images[0].get_extent()) == (0, 2, 1, 0)
    assert len(ax.get_legend().get_texts()) == 3
    for bad in shares[0], 2 * shares:
        with pytest.raises(ValueError, match="marginals"):
            plot.marginals(bad)


def test_multipliers_by_round_end_at_the_support():
    svm = qm.MaxSumSVM(C=20)
    shares = plot.multipliers(svm.rounds(*tiny_data(0))).collections[0].get_array()
    support = qm.duals.support(svm)
    assert shares.shape == (4, svm.n_iter_)
    assert np.allclose(shares[support.index, -1], support["spent"] / 20)
    assert plot.bounds(svm).lines[0].get_ydata()[-1] == svm.objective_
    with pytest.raises(TypeError, match="rounds"):
        plot.multipliers(svm)


@pytest.mark.parametrize("pairwise", ["full", "symmetric"])
def test_a_diamond_marks_each_inequality_without_room(pairwise, tmp_path):
    X, y = tiny_data(0)
    svm = qm.MaxSumSVM(constraint="supermodular", pairwise=pairwise, labels=NAMES, tol=1e-7)
    svm.fit(X, [np.array(NAMES)[labels] for labels in y])
    room = np.diff(np.diff(svm.pairwise_coef_[0], axis=0), axis=1)
    corners = plot.table(svm).collections[0].get_offsets()
    assert sorted((corners[:, ::-1] - 0.5).tolist()) == np.argwhere(room < 1e-3).tolist()
    qm.save(svm, tmp_path / "model")
    assert not plot.table(qm.load(tmp_path / "model")).collections
    with pytest.raises(ValueError, match="no table 1"):
        plot.table(svm, 1)


def test_the_rivals_are_those_of_the_largest_multipliers():
    images, masks = qm.datasets.make_landscapes(2, (6, 8))
    svm = qm.MaxSumSVM(constraint="supermodular").fit(list(map(qm.Sample.grid, images)), masks)
    shown = [ax.images[0].get_array() for ax in plot.rivals(svm, 1, images[1], count=2)]
    rows = qm.duals.active_rows(svm).query("example == 1").nlargest(2, "multiplier")
    assert (shown[1] == masks[1]).all()
    assert [tuple(rival.ravel()) for rival in shown[2:]] == rows["rival"].tolist()
    for example, image, message in (2, images[0], "no example"), (0, images[0, 1:], "48 nodes"):
        with pytest.raises(ValueError, match=message):
            plot.rivals(svm, example, image)


def test_the_heat_map_has_each_pixels_share():
    images, masks = qm.datasets.make_landscapes(2, (6, 8))
    svm = qm.MaxSumSVM(2.0, constraint="supermodular").fit(list(map(qm.Sample.grid, images)), masks)
    rows = qm.duals.active_rows(svm, 0).query("example == 1")
    is_wrong = np.array(rows["rival"].tolist()) != masks[1].ravel()
    shown = plot.node_multipliers(svm, 1).images[0].get_array().data
    assert shown == pytest.approx((rows["multiplier"].to_numpy() @ is_wrong).reshape(6, 8) / 2)


def test_marked_text_has_the_truth_above_the_rivals():
    X, y = tiny_data(0, graph="chain")
    svm = qm.MaxSumSVM().fit(X, [np.array(NAMES)[labels] for labels in y])
    table, texts = qm.duals.node_multipliers(svm, 1), plot.node_multipliers(svm, 1).texts
    words = [(text.get_position()[1], text.get_text().replace(r"\$", "$")) for text in texts]
    assert [word for line, word in words if line == 0] == table["truth"].tolist()
    assert [word for line, word in words if line > 0] == list(table.query("share > 0.01")["rival"])
