"""Which examples and nodes matter, against refits and against the rivals' own labels."""

import html

import numpy as np
import pytest
from scipy.stats import spearmanr

import qpmaxsum as qm
from qpmaxsum import duals
from tests.reference_qp import flat_weights, frustrated_data, tiny_data

NAMES = np.array(["<low>", "mid$", "high"])


def landscapes(count, shape):
    images, masks = qm.datasets.make_landscapes(count, shape)
    return list(map(qm.Sample.grid, images)), NAMES[masks]


def test_influence_ranks_as_refits_do():
    random = np.random.default_rng(3)
    y = [np.cumsum(random.random(random.integers(2, 10)) < 0.3) % 3 for _ in range(20)]
    X = [qm.Sample.chain(random.normal(2 * np.eye(3, 8)[labels])) for labels in y]
    options = {"C": 0.1, "solver": "native"}
    table = duals.influence(qm.MaxSumSVM(**options).fit(X, y))
    assert table["influence"].is_monotonic_decreasing
    whole, moves, drops = qm.MaxSumSVM(tol=1e-6, **options).fit(X, y), [], []
    for example in table.index:
        others = [[*each[:example], *each[example + 1 :]] for each in (X, y)]
        refit = qm.MaxSumSVM(tol=1e-5, **options).fit(*others)
        moves.append(np.linalg.norm(flat_weights(refit) - flat_weights(whole)))
        drops.append(whole.objective_ - refit.objective_)
    assert spearmanr(table["influence"], moves)[0] > 0.8
    assert spearmanr(table["drop"], drops)[0] > 0.95
    assert (moves <= table["contribution"] + 0.02).all()


def test_a_lone_example_takes_all_the_weights_with_it():
    X, y = tiny_data(0)
    svm = qm.MaxSumSVM(tol=1e-7).fit(X, y, sample_weight=[0, 3, 0, 0])
    table = duals.influence(svm)
    assert table.index[0] == 1
    assert table["influence"][1] == pytest.approx(np.linalg.norm(flat_weights(svm)), rel=1e-3)
    assert table["drop"].tolist() == pytest.approx([svm.objective_, 0, 0, 0], rel=1e-3)


def test_influence_under_a_linear_kernel_is_that_of_the_features():
    X, y = tiny_data(1, graph="chain", sizes=(3, 4, 3, 2, 4, 4))
    options = {"solver": "native", "tol": 1e-8}
    plain, implicit = (
        duals.influence(qm.MaxSumSVM(0.1, kernel=kernel, **options).fit(X, y)).sort_index()
        for kernel in (None, "linear")
    )
    for column in "influence", "drop", "contribution":
        assert implicit[column].to_numpy() == pytest.approx(plain[column].to_numpy(), rel=0.05)


@pytest.mark.parametrize("options", [{}, {"slack": "squared"}], ids=str)
def test_a_nodes_masses_are_sums_over_the_rivals(options):
    X, y = landscapes(2, (6, 7))
    svm = qm.MaxSumSVM(constraint="supermodular", labels=NAMES, **options).fit(X, y, [1, 3])
    rows = duals.active_rows(svm, threshold=0).query("example == 1")
    rivals, truth = np.array(rows["rival"].tolist()), y[1].ravel()
    assert set(rows["truth"]) == {tuple(truth)}
    assert rows["wrong"].tolist() == (rivals != truth).sum(axis=1).tolist()
    assert duals.support(svm)["wrong"][1] == rows["wrong"].iloc[0]
    alpha = rows["multiplier"].to_numpy()
    masses = np.array([alpha @ ((rivals == name) & (truth != name)) for name in NAMES])
    table = duals.node_multipliers(svm, 1)
    assert (y[1][table["row"], table["column"]] == table["truth"]).all()
    assert table["multiplier"].to_numpy() == pytest.approx(masses.sum(axis=0))
    assert table["share"].to_numpy() * (alpha.sum() if options else 3) == pytest.approx(
        masses.sum(axis=0), abs=1e-6
    )
    expected = [NAMES[own.argmax()] if own.any() else None for own in masses.T]
    assert table["rival"].tolist() == expected
    for example in -1, 2, 0.5, "1":
        with pytest.raises(ValueError, match="example"):
            duals.node_multipliers(svm, example)


@pytest.mark.parametrize(
    "options", [{"relaxed": True}, {"constraint": "strictly_trivial"}], ids=str
)
def test_the_wrong_masses_give_back_the_intercepts(options):
    """With two labels, wrong mass moves from the rival's intercept to the truth's."""
    X, y = frustrated_data() if "relaxed" in options else tiny_data(0, n_labels=2)
    svm = qm.MaxSumSVM(tol=1e-7, **options).fit(X, y)
    tables = [duals.node_multipliers(svm, example) for example in range(len(X))]
    total = sum(each["multiplier"] @ (2 * each["truth"] - 1) for each in tables)
    if "constraint" in options:
        # An edge's row has no unary part.
        pairs = duals.active_rows(svm, 0).loc[lambda rows: rows["nodes"].map(len) == 2]
        total -= sum(r.multiplier * (sum(r.truth) - sum(r.rival)) for r in pairs.itertuples())
    assert total == pytest.approx(svm.intercept_[1], abs=2e-3)


def test_a_long_rival_is_displayed_in_short():
    X, y = landscapes(1, (30, 40))
    svm = qm.MaxSumSVM(constraint="supermodular", labels=NAMES, tol=0.5).fit(X, y)
    table = duals.active_rows(svm)
    released = ["example", "rival", "loss", "lead", "slack", "multiplier", "fractional"]
    assert table.columns.tolist() == [*released, "truth", "wrong"]
    for shown in repr(table[["rival"]]), html.unescape(table._repr_html_()):
        assert "… 1,200 labels)" in shown
    assert "<low>" not in table._repr_html_()
    assert len(table["rival"].iloc[0]) == 1200


def test_a_structured_svm_has_examples_but_no_nodes():
    structure = qm.CallbackStructure(
        features=lambda x, y: y * x / 2,
        loss=lambda x, truth, y: float(y != truth),
        argmax=lambda x, w, truth: max((-1, 1), key=lambda y: y * w @ x / 2 + (y != truth)),
        exact=True,
    )
    X, y = np.array([[9.0, 0], [1, 0], [0, -1], [0.1, 0]]), [1, 1, -1, -1]
    svm = qm.StructuredSVM(structure, tol=0.01).fit(list(X), y)
    assert duals.polish(svm).coef_ == pytest.approx([0.9, 1], abs=1e-3)
    rows = duals.active_rows(svm)
    assert (rows["truth"] == -rows["rival"]).all()
    assert duals.influence(svm).index[-1] == 0
    with pytest.raises(ValueError, match="have nodes"):
        duals.node_multipliers(svm, 0)
