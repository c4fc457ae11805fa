"""Marginals by node, edge and label, and the price of a side constraint."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import qpmaxsum as qm
from qpmaxsum.formulations import cycle_rounds, integer_program, lp_relaxation
from tests.problems import frustrated_triangle

EDGES, ALL = [(0, 1), (2, 1), (2, 3), (3, 0)], slice(None)
NAMES = ["sky", "road", "car"]


def random_problem(seed, counts=(3, 3, 3, 3)):
    rng = np.random.default_rng(seed)
    tables = [rng.normal(size=(counts[u], counts[v])) for u, v in EDGES]
    tables[0][0, 1] = -np.inf
    return qm.MaxSumProblem([rng.normal(size=count) for count in counts], EDGES, tables)


def numbered(problem, classes=None):
    """A model whose marginals hold their own positions, and those positions by node and edge."""
    model, positions = lp_relaxation(problem, classes), np.arange(len(problem.theta))
    model.variables["marginals"].value = positions
    return model, *problem.split(positions)


def test_blocks_are_indexed_as_in_numpy():
    model, nodes, pairs = numbered(random_problem(0))
    keys = [1, ALL, slice(1, None), [2, 0]]
    for key in product([*keys, -1, np.array([True, False, False, True]), range(2)], keys):
        np.testing.assert_array_equal(model.marginal(*key).value, nodes[key], strict=True)
    for key in product([3, ALL, slice(1, 3)], keys, keys):
        np.testing.assert_array_equal(model.pair_marginal(*key).value, pairs[key], strict=True)
    np.testing.assert_array_equal(model.marginal().value, nodes)


def test_edges_by_their_nodes_with_ragged_labels():
    problem = random_problem(0, (2, 3, 4, 1))
    model, nodes, pairs = numbered(problem)
    for node, own in enumerate(nodes):
        np.testing.assert_array_equal(model.marginal(node).value, own)
    for edge, (u, v) in enumerate(EDGES):
        for key in edge, (u, v), problem.edges[edge]:
            np.testing.assert_array_equal(model.pair_marginal(key).value, pairs[edge])
        np.testing.assert_array_equal(model.pair_marginal((v, u)).value, pairs[edge].T)
    assert model.marginal(ALL, 0).value.tolist() == [own[0] for own in nodes]
    both = model.pair_marginal([(1, 0), (1, 2)], 2, 1)
    assert both.value.tolist() == [pairs[0][1, 2], pairs[1][1, 2]]


def test_labels_by_name():
    model, nodes, pairs = numbered(random_problem(0), NAMES)
    assert model.marginal(2, "car").value == model.marginal(2, 2).value == nodes[2, 2]
    assert model.marginal(1, ["car", "sky"]).value.tolist() == nodes[1, [2, 0]].tolist()
    assert model.pair_marginal((1, 2), "sky", "car").value == pairs[1, 2, 0]
    digits, nodes, _ = numbered(random_problem(0), [1, 2, 3])
    assert digits.marginal(0, 1).value == nodes[0, 0]
    with pytest.raises(ValueError, match=r"no label 0 here: the labels are \[1, 2, 3\]"):
        digits.marginal(0, 0)


@pytest.mark.parametrize(
    ("method", "key", "message"),
    [
        ("marginal", (4, 0), "no node 4"),
        ("marginal", (0.5, 0), "no node 0.5"),
        ("marginal", (0, 2), "no label 2"),
        ("marginal", (0, "sky"), "no label 'sky'"),
        ("marginal", (ALL, 1), "node 3 has only 1 label"),
        ("marginal", ((0, 1), 0), "tuple"),
        ("pair_marginal", (4, 0, 0), "no edge 4"),
        ("pair_marginal", ((0, 2), 0, 0), "0 edges join nodes 0 and 2"),
        ("pair_marginal", ([0, 1, 2], 0, 0), "two nodes"),
        ("pair_marginal", ((0, 1), 2, 0), "no label 2"),
    ],
)
def test_a_wrong_address_is_refused(method, key, message):
    model = lp_relaxation(random_problem(0, (2, 3, 4, 1)))
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(model, method)(*key)


@pytest.mark.parametrize("seed", range(3))
def test_an_integer_program_with_side_constraints_matches_enumeration(seed):
    problem = random_problem(seed)
    model = integer_program(problem, NAMES)
    cars = cp.sum(model.marginal(ALL, "car")) == 2
    model.problem = cp.Problem(model.objective, [*model.problem.constraints, cars])
    model.constraints["apart"] = model.pair_marginal((1, 2), "car") == 0
    kept = [y for y in product(range(3), repeat=4) if y.count(2) == 2 and y[1] != 2]
    assert model.solve().value == pytest.approx(max(map(problem.quality, kept)))


@pytest.mark.parametrize("solver", ["HIGHS", "CLARABEL"])
@pytest.mark.parametrize("seed", range(3))
def test_the_tables_include_the_side_constraints_prices(seed, solver):
    problem = random_problem(seed)
    model = lp_relaxation(problem)
    released = ["quality", "transformed", "marginal", "reduced_cost"]
    assert qm.duals.nodes(problem, model.solve(solver)).columns.tolist() == released
    model.constraints["few"] = cp.sum(model.marginal(ALL, 0)) <= 0.5
    model.constraints["lean"] = model.marginal(1, 1) >= 0.4
    model.constraints["pair"] = model.pair_marginal(2, 2, 2) == 0.3
    result = model.solve(solver)
    nodes, pairs = qm.duals.nodes(problem, result), qm.duals.pairs(problem, result)

    on_nodes, on_pairs = np.zeros((4, 3)), np.zeros((4, 3, 3))
    on_nodes[:, 0], on_nodes[1, 1] = result.dual["few"], -result.dual["lean"]
    on_pairs[2, 2, 2] = result.dual["pair"]
    assert np.abs(on_pairs).max() > 1e-3
    for table, prices in (nodes, on_nodes), (pairs, on_pairs):
        np.testing.assert_allclose(table["side_price"], prices.ravel(), atol=1e-6)
        below = table["transformed"].groupby(level=0).transform("max") - table["transformed"]
        np.testing.assert_allclose(table["reduced_cost"], below, atol=1e-5)
        assert (below[table["marginal"] > 1e-4] < 1e-4).all()


def test_cycle_inequalities_are_side_constraints():
    problem = frustrated_triangle()
    first, *_, last = cycle_rounds(problem)
    assert "side_price" not in qm.duals.nodes(problem, first.result)
    assert qm.duals.pairs(problem, last.result)["side_price"].abs().max() > 0.1
    assert last.model.marginal(0).value.sum() == pytest.approx(1)
