"""One random tiny training set, one learner, and its objective summed over every labeling."""

import itertools
from typing import Any

import numpy as np

import qpmaxsum as qm
from benchmarks.soundness.reference import Reference
from benchmarks.soundness.variants import PENALTIES, Ceiling, own_labels
from benchmarks.soundness.watching import Outcome
from qpmaxsum._arrays import Array
from tests.problems import random_edges
from tests.reference_qp import MASTERS, flat_weights

_WITH_MASTER = {
    "cutting_plane": {},
    "supermodular": {"constraint": "supermodular"},
    "relaxed": {"relaxed": True},
    "strictly_trivial": {"constraint": "strictly_trivial"},
    "one_slack": {"algorithm": "one_slack"},
    "slack_rescaled": {"rescaling": "slack"},
    "kernel": {"kernel": "linear"},
    "l1": {"penalty": "l1"},
    "compact": {"algorithm": "compact", "relaxed": True},
    "squared_slacks": {"slack": "squared"},
    "regulariser": {"regulariser": PENALTIES, "fit_intercept": False},
    "excluding_zero": {"extra_constraints": Ceiling},
}
_NOT_NATIVE = ("compact", "regulariser")
_SOLVERS = ["auto", *MASTERS, "HIGHS-WARM", "OSQP-WARM"]
# Each learner's class and options. They take turns.
LEARNERS: list[tuple[str, str, dict[str, Any]]] = [
    *(
        (f"{name} by {solver}", "MaxSumSVM", {**options, "solver": solver})
        for (name, options), solver in itertools.product(_WITH_MASTER.items(), _SOLVERS)
        if not (solver == "native" and name in _NOT_NATIVE)
        and not (solver.endswith("WARM") and name == "compact")
        and not (solver.startswith(("HIGHS", "OSQP")) and name == "regulariser")
    ),
    *2
    * [
        *(
            (name, "MaxSumSVM", {"algorithm": name, "relaxed": name in ("smo", "extragradient")})
            for name in (
                "frank_wolfe",
                "subgradient",
                "smo",
                "exponentiated_gradient",
                "extragradient",
            )
        ),
        ("multi-class", "MulticlassSVM", {}),
        ("multi-label", "MultilabelSVM", {}),
        *((f"CRF, {loss}", "MaxSumCRF", {"loss": loss}) for loss in ("log", "softmax_margin")),
        ("CRF, l1", "MaxSumCRF", {"loss": "log", "penalty": "l1"}),
        ("perceptron", "MaxSumPerceptron", {}),
        ("online", "MaxSumOnline", {}),
    ],
]


def check(rng: np.random.Generator, number: int) -> Outcome:
    name, kind, options = LEARNERS[number % len(LEARNERS)]
    n_labels = 2 if options.get("relaxed") or kind == "MultilabelSVM" else int(rng.integers(2, 4))
    options = _more_options(rng, kind, options, n_labels)
    X, y, reference = (_rows if kind.startswith("Multi") else _graphs)(rng, kind, n_labels, options)
    estimator, weighted = getattr(qm, kind)(**options), {}
    if kind.endswith("SVM") and rng.random() < 0.3:
        scales = rng.choice([0, 1, 1, 1e-6, 1e6], len(y))
        weighted = {"sample_weight": np.append(1.0, scales[1:])}
        reference.options = options | weighted
    fault = fault_of(estimator.fit(X, y, **weighted), _weights(estimator), reference)
    if not fault and hasattr(estimator, "warm_start") and rng.random() < 0.3:
        before, limit = estimator.objective_, rng.choice([0, 2.0])
        estimator.set_params(warm_start=True, max_iter=2, time_limit=limit).fit(X, y, **weighted)
        w = _weights(estimator)
        fault = fault_of(estimator, w, reference)
        if reference.objective(w) > before + reference.rounding(w, _kernel_terms(estimator)):
            fault = f"a warm start went from {before!r} to {reference.objective(w)!r}"
    return Outcome(name, getattr(estimator, "status_", "finite"), fault and f"{fault}; {options}")


def fault_of(estimator: Any, w: Array, reference: Reference) -> str | None:
    if not np.isfinite(w).all():
        return "the weights are not finite"
    allowance = 1e-9 if "extra_constraints" in reference.options else 0.0
    if np.abs(reference.feasible(w) - w).max() > 1e-11 * np.abs(w).max() + allowance:
        return "the weights are not of the required form"
    if not hasattr(estimator, "objective_"):
        is_claimed = getattr(estimator, "status_", None) == "converged"
        wrong = (z[b > 0] @ w <= -1e-13 * np.abs(z[b > 0]) @ np.abs(w) for z, b in reference.rows)
        return "a rival ties or wins" if is_claimed and any(map(np.any, wrong)) else None
    lower, upper = estimator.lower_bound_, estimator.objective_
    if not upper >= reference.objective(w) - reference.rounding(w, _kernel_terms(estimator)):
        return f"objective_ is {upper!r}, but its weights have {reference.objective(w)!r}"
    for known in w, *reference.good_weights():
        if not lower <= reference.objective(known) + reference.rounding(known):
            return (
                f"lower_bound_ is {lower!r}, but some weights have {reference.objective(known)!r}"
            )
    if estimator.status_ == "optimal" and not upper - lower <= estimator.tol * upper:
        return f"the gap from {lower!r} to {upper!r} is called optimal"
    return None


def _more_options(
    rng: np.random.Generator, kind: str, given: dict[str, Any], n_labels: int
) -> dict[str, Any]:
    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    constraint, algorithm = given.get("constraint"), given.get("algorithm")
    has_master = algorithm in (None, "one_slack", "compact")
    rounds = pick(2, 30, 30) if has_master else pick(1, 4)
    options = {"fit_intercept": pick(True, False), "max_iter": rounds, **given}
    if kind != "MultilabelSVM":
        options["labels"] = list(range(n_labels))
    if kind == "MaxSumPerceptron":
        return options | {"constraint": pick(None, "supermodular")}
    options["C"] = 10.0 ** pick(rng.integers(-2, 3), rng.integers(-2, 3), rng.integers(-8, 9))
    if kind == "MaxSumOnline":
        update = pick("perceptron", "passive_aggressive", "mira", "dual_coordinate_ascent")
        return options | {"update": update, "max_iter": 2}
    options |= {"tol": pick(1e-2, 1e-4, 1e-7), "time_limit": 2.0, "verbose": False}
    if "regulariser" in given:
        options["regulariser"] = pick(*PENALTIES)
    if "extra_constraints" in given or ("regulariser" in given and rng.random() < 0.3):
        options["extra_constraints"] = Ceiling(-(10.0 ** rng.integers(-2, 7)))
    if kind.startswith("Multi"):
        return options | {"solver": pick("auto", *MASTERS)}
    if constraint == "strictly_trivial":
        return options
    forms = ["full", "full", "symmetric", None] + ["potts"] * (not constraint or n_labels == 2)
    options["pairwise"] = pick(*forms)
    if given.get("loss") != "log" and rng.random() < 0.4:
        unit = 10.0 ** pick(0, 0, rng.integers(-8, 9))
        options["cost"] = unit * rng.integers(4, size=(n_labels, n_labels)) * (1 - np.eye(n_labels))
        if rng.random() < 0.2:
            options["cost"][0, 1] = 10.0 ** rng.integers(9, 21)
    if kind == "MaxSumSVM" and not given.get("relaxed") and has_master:
        oracles = ["auto", "auto", "exhaustive", "trws", "lp", "milp", "search", own_labels]
        options["oracle"] = pick(*oracles, *["mincut"] * 4 * bool(constraint))
    return options


def _features(rng: np.random.Generator, labels: Array) -> Array:
    """Three columns, with ties, duplicate rows or columns, zeros and extreme scales."""
    features = rng.normal(size=(len(labels), 3)) + rng.choice([0, 1, 5]) * np.eye(3)[labels]
    if rng.random() < 0.3:
        features = features.round()
    if rng.random() < 0.2:
        features = features[rng.integers(2, size=len(labels)) % len(labels)]
    if rng.random() < 0.2:
        features[:, 1] = features[:, 0]
    features *= rng.random(3) < rng.choice([1, 1, 1, 0.6, 0.6, 0])
    return features * _scale(rng, rng.choice([1, 1, 3]))


def _scale(rng: np.random.Generator, size: int) -> Array:
    return 10.0 ** (rng.integers(-8, 9, size) * (rng.random() < 0.6))


def _with_constant(features: Array, options: dict[str, Any]) -> Array:
    return np.hstack([features, np.ones((len(features), int(options["fit_intercept"])))])


def _graphs(
    rng: np.random.Generator, kind: str, n_labels: int, options: dict[str, Any]
) -> tuple[list, list, Reference]:
    sizes = np.append(rng.integers(2, 5), rng.integers(1, 4, size=rng.integers(4)))
    labels, cuts = rng.integers(n_labels, size=sizes.sum()), np.cumsum(sizes)[:-1]
    n_tables, unit, is_forest = rng.integers(3), _scale(rng, 1), rng.random() < 0.3
    X, y = [], np.split(labels, cuts)
    for features in np.split(_features(rng, labels), cuts):
        edges = random_edges(rng, len(features), is_forest) or [(0, 1)] * (not X)
        on_edges = unit * rng.integers(3, size=(len(edges), n_tables)) if n_tables else None
        X.append(qm.Sample(features, edges, on_edges))
    if rng.random() < 0.2:
        X, y = [*X, X[0]], [*y, rng.permutation(y[0])]
    plain = [qm.Sample(_with_constant(x.features, options), x.edges, x.edge_features) for x in X]
    return X, y, Reference(plain, y, n_labels, options)


def _rows(
    rng: np.random.Generator, kind: str, n_labels: int, options: dict[str, Any]
) -> tuple[Array, Array, Reference]:
    """A row of a table is a complete graph whose nodes and edges have weights of their own."""
    n_nodes = 3 if kind == "MultilabelSVM" else 1
    y = rng.integers(n_labels, size=(rng.integers(2, 7), n_nodes))
    X, edges = _features(rng, y[:, 0]), list(itertools.combinations(range(n_nodes), 2))
    plain = [
        qm.Sample(np.kron(np.eye(n_nodes), row), edges, np.eye(len(edges)))
        for row in _with_constant(X, options)
    ]
    return X, y if edges else y[:, 0], Reference(plain, list(y), n_labels, options)


def _kernel_terms(estimator: Any) -> Array | None:
    """A kernel's weights are sums over support vectors, whose large terms may cancel."""
    if not getattr(estimator, "kernel", None):
        return None
    support = _with_constant(estimator.support_vectors_, estimator.get_params())
    return np.abs(estimator.dual_coef_) @ np.abs(support)


def _weights(estimator: Any) -> Array:
    if getattr(estimator, "kernel", None):
        unary, tables = estimator.dual_coef_ @ estimator.support_vectors_, estimator.pairwise_coef_
    elif isinstance(estimator, qm.MulticlassSVM):
        unary, tables = estimator.coef_, []
    elif isinstance(estimator, qm.MultilabelSVM):
        unary, tables = estimator.unary_coef_, estimator.pairwise_coef_
    else:
        return np.append(flat_weights(estimator), estimator._fitted.weights.potentials)
    if estimator.fit_intercept:
        unary = np.concatenate([unary, estimator.intercept_[..., None]], axis=-1)
    return np.append(np.moveaxis(unary, -2, 0), tables)
