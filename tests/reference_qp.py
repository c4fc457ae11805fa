"""Tiny training sets, and their QPs written out with loops. No code is shared with the package."""

import itertools
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

import qpmaxsum as qm

MASTERS = ["native", "OSQP", "HIGHS", "CLARABEL", "SCS"]


def tiny_data(seed, graph="loopy", n_labels=3, n_features=2, edge_features=0, sizes=(3, 4, 3, 2)):
    rng = np.random.default_rng(seed)
    X, y = [], []
    for n in sizes:
        edges = [(t, t + 1) for t in range(n - 1)]
        if graph == "loopy":
            edges = [e[:: rng.choice([1, -1])] for e in itertools.combinations(range(n), 2)]
        labels = rng.integers(n_labels, size=n)
        features = rng.normal(size=(n, n_features)) + 0.5 * labels[:, None]
        on_edges = rng.random((len(edges), edge_features)) if edge_features else None
        X.append(qm.Sample(features, edges, on_edges))
        y.append(labels)
    return X, y


def joint_features(sample, labels, n_labels, n_tables, intercept):
    """Ψ(x, y) as (unary, tables)."""
    features = np.asarray(sample.features, dtype=float)
    if intercept:
        features = np.column_stack([features, np.ones(len(features))])
    unary = np.zeros((n_labels, features.shape[1]))
    tables = np.zeros((n_tables, n_labels, n_labels))
    for t, label in enumerate(labels):
        unary[label] += features[t]
    for e, (a, b) in enumerate(sample.edges):
        on_edge = 1.0 if sample.edge_features is None else sample.edge_features[e]
        tables[:, labels[a], labels[b]] += on_edge
    return unary, tables


def n_tables_of(X):
    return 1 if X[0].edge_features is None else X[0].edge_features.shape[1]


def all_rows(X, y, n_labels, intercept=True, cost=None):
    """For each example, z and b for every labeling. z lists the unary weights, then the tables."""
    cost = 1 - np.eye(n_labels) if cost is None else np.asarray(cost)
    for sample, truth in zip(X, y, strict=True):

        def psi(labels, sample=sample):
            parts = joint_features(sample, labels, n_labels, n_tables_of(X), intercept)
            return np.concatenate([part.ravel() for part in parts])

        truth = np.ravel(truth)
        labelings = list(itertools.product(range(n_labels), repeat=len(truth)))
        z = np.array([psi(truth) - psi(labels) for labels in labelings])
        yield z, np.array([cost[truth, labels].sum() for labels in labelings])


def table_constraints(w, n_labels, n_tables, pairwise="full", constraint=None):
    constraints, size = [], n_labels**2
    for f in range(n_tables):
        first = w.size - (n_tables - f) * size
        g = cp.reshape(w[first : first + size], (n_labels, n_labels), order="C")
        if pairwise is None:
            constraints.append(g == 0)
        for a, b in itertools.product(range(n_labels), repeat=2):
            if pairwise == "symmetric":
                constraints.append(g[a, b] == g[b, a])
            if pairwise == "potts":
                constraints.append(g[a, b] == (g[0, 0] if a == b else g[0, 1]))
            if constraint == "supermodular" and max(a, b) < n_labels - 1:
                constraints.append(g[a, b] + g[a + 1, b + 1] >= g[a, b + 1] + g[a + 1, b])
    return constraints


def enumerated_optimum(X, y, C, n_labels=3, fit_intercept=True, cost=None, extra=None, **form):
    rows = list(all_rows(X, y, n_labels, fit_intercept, cost))
    w, xi = cp.Variable(rows[0][0].shape[1]), cp.Variable(len(X))
    constraints = [z @ w >= b - xi[j] for j, (z, b) in enumerate(rows)]
    constraints += table_constraints(w, n_labels, n_tables_of(X), **form)
    if extra:
        unary = cp.reshape(w[: -(n_labels**2)], (n_labels, -1), order="C")
        table = cp.reshape(w[-(n_labels**2) :], (n_labels, n_labels), order="C")
        constraints += extra(
            SimpleNamespace(unary=unary[:, :-1], intercept=unary[:, -1], pairwise=[table])
        )
    objective = cp.sum_squares(w) / 2 + cp.sum(cp.multiply(C, xi))
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")


def relaxed_optimum(X, y, C, n_labels):
    """The compact primal: each example's slack is a height under potentials of its own."""
    unary = cp.Variable((n_labels, X[0].features.shape[1] + 1))
    table, slacks = cp.Variable((n_labels, n_labels)), []
    for sample, truth in zip(X, y, strict=True):
        q = [unary @ np.append(x, 1) for x in sample.features]
        slack = -sum(q[t][label] for t, label in enumerate(truth))
        for a, b in sample.edges:
            first, second = cp.Variable((n_labels, 1)), cp.Variable((1, n_labels))
            slack += cp.max(table + first + second) - table[truth[a], truth[b]]
            q[a], q[b] = q[a] - first[:, 0], q[b] - second[0]
        losses = 1 - np.eye(n_labels)[truth]
        slacks.append(slack + sum(cp.max(q[t] + losses[t]) for t in range(len(truth))))
    objective = (cp.sum_squares(unary) + cp.sum_squares(table)) / 2 + C * sum(slacks)
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")


def flat_weights(svm):
    unary = svm.unary_coef_
    if svm.fit_intercept:
        unary = np.column_stack([unary, svm.intercept_])
    return np.concatenate([unary.ravel(), svm.pairwise_coef_.ravel()])


def true_objective(svm, X, y):
    w = flat_weights(svm)
    rows = all_rows(X, y, len(svm.classes_), svm.fit_intercept, getattr(svm, "cost", None))
    return w @ w / 2 + svm.C * sum((b - z @ w).max() for z, b in rows)


def frustrated_data():
    """Chains teach that neighbours differ, which no labeling of a triangle can satisfy."""
    rng = np.random.default_rng(4)
    y = [(np.arange(size) + j) % 2 for j, size in enumerate([5, 5, 5, 5, 3, 3])]
    features = [rng.normal(size=(len(labels), 2)) for labels in y]
    for x, labels in zip(features[:4], y, strict=False):
        x[0] += 4 * labels[0] - 2
    triangles = [qm.Sample(x, [(0, 1), (1, 2), (2, 0)]) for x in features[4:]]
    return [*map(qm.Sample.chain, features[:4]), *triangles], y


def assert_brackets(svm, value, precision=1e-7):
    assert svm.status_ == "optimal"
    assert svm.lower_bound_ <= value * (1 + precision)
    assert value * (1 - precision) <= svm.objective_
    assert svm.objective_ - svm.lower_bound_ <= svm.tol * svm.objective_


def strictly_trivial_optimum(X, y, C, n_labels=3, regularise_potentials=True):
    """Problem 6, with an intercept."""
    unary = cp.Variable((n_labels, X[0].features.shape[1] + 1))
    tables = [cp.Variable((n_labels, n_labels)) for _ in range(n_tables_of(X))]
    xi, potentials, constraints = cp.Variable(len(X), nonneg=True), [], []
    for j, (sample, truth) in enumerate(zip(X, y, strict=True)):
        q = [unary @ np.append(x, 1) for x in sample.features]
        for e, (a, b) in enumerate(sample.edges):
            first, second = cp.Variable((n_labels, 1)), cp.Variable((1, n_labels))
            potentials += [first, second]
            q[a], q[b] = q[a] - first[:, 0], q[b] - second[0]
            on_edge = [1] if sample.edge_features is None else sample.edge_features[e]
            g = sum(f * table for f, table in zip(on_edge, tables, strict=True)) + first + second
            others = 1 - np.outer(*np.eye(n_labels)[[truth[a], truth[b]]])
            constraints.append(g[truth[a], truth[b]] - g >= others * (1 - xi[j]))
        for t, label in enumerate(truth):
            constraints.append(q[t][label] - q[t] >= (np.arange(n_labels) != label) * (1 - xi[j]))
    norm = sum(map(cp.sum_squares, [unary, *tables, *potentials * regularise_potentials]))
    return cp.Problem(cp.Minimize(norm / 2 + C * cp.sum(xi)), constraints).solve(solver="CLARABEL")


def planted_data(seed, graph, supermodular=False, n_samples=8, margin=0.5):
    """Samples that a hidden classifier labels, each by a clear margin."""
    rng = np.random.default_rng(seed)
    unary, table = rng.normal(size=(3, 2)), rng.normal(size=(3, 3))
    if supermodular:
        table = -0.3 * np.subtract.outer(np.arange(3), np.arange(3)) ** 2
    edges = [(0, 1), (1, 2), (2, 3)] + [(3, 0), (0, 2)] * (graph == "loopy")
    labelings = np.array(list(itertools.product(range(3), repeat=4)))
    X, y = [], []
    while len(X) < n_samples:
        features = 2 * rng.normal(size=(4, 2))
        qualities = (features @ unary.T)[range(4), labelings].sum(axis=1)
        qualities += sum(table[labelings[:, a], labelings[:, b]] for a, b in edges)
        if np.diff(np.sort(qualities)[-2:]) > margin:
            X.append(qm.Sample(features, edges))
            y.append(labelings[qualities.argmax()])
    return X, y
