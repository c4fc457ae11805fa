"""Which options go together. Every refusal of a combination is here, with what to use instead."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from qpmaxsum._checks import check_choice
from qpmaxsum.estimators.training import Training
from qpmaxsum.oracles.auto import AutoSeparation
from qpmaxsum.oracles.solve import ORACLES
from qpmaxsum.oracles.sum_product import can_sum
from qpmaxsum.oracles.tree import cycle_counts

ALGORITHMS = (
    "cutting_plane",
    "one_slack",
    "compact",
    "frank_wolfe",
    "subgradient",
    "smo",
    "exponentiated_gradient",
    "extragradient",
)
_WITH_DRIVER = ("cutting_plane", "one_slack")
_WITH_MASTER = (*_WITH_DRIVER, "compact")
_ON_LOCAL_POLYTOPE = ("compact", "smo", "extragradient")

# What an estimator that lacks an option behaves like.
_PLAIN: dict[str, Any] = {
    "algorithm": "cutting_plane",
    "rescaling": "margin",
    "penalty": "l2",
    "solver": "auto",
    "oracle": "auto",
    "relaxed": False,
    "regularise_potentials": True,
    **dict.fromkeys(["constraint", "cost", "class_weight", "kernel", "tied_unary", "pairwise"]),
    **dict.fromkeys(["extra_constraints", "solver_options"]),
}


def check_combination(estimator: Any, training: Training) -> None:
    """Raises ValueError for the first fault, before any learning starts."""
    o = _options(estimator)
    check_choice("algorithm", o.algorithm, ALGORITHMS)
    check_choice("rescaling", o.rescaling, ("margin", "slack"))
    check_choice("penalty", o.penalty, ("l2", "l1"))
    check_choice("oracle", o.oracle, ORACLES)
    for fault in (*_option_faults(o, training), *_graph_faults(o, training)):
        raise ValueError(fault)


def _options(estimator: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(estimator, name, v) for name, v in _PLAIN.items()})


def _option_faults(o: SimpleNamespace, training: Training) -> Iterator[str]:
    used = {
        "constraint='supermodular'": o.constraint == "supermodular",
        "constraint='strictly_trivial'": o.constraint == "strictly_trivial",
        "rescaling='slack'": o.rescaling == "slack",
        "penalty='l1'": o.penalty == "l1",
        "relaxed=True": bool(o.relaxed),
        "regularise_potentials=False": not o.regularise_potentials,
        "solver='native'": str(o.solver).lower() == "native",
        "a cvxpy solver": str(o.solver).lower() not in ("auto", "native"),
        **{
            name: getattr(o, name) is not None
            for name in ("cost", "class_weight", "kernel", "tied_unary", "extra_constraints")
        },
        "solver_options": bool(o.solver_options),
    }
    algorithms = {
        "constraint='supermodular'": _WITH_MASTER,
        "constraint='strictly_trivial'": ("cutting_plane",),
        "rescaling='slack'": _WITH_DRIVER,
        "penalty='l1'": _WITH_DRIVER,
        "extra_constraints": _WITH_DRIVER,
        "tied_unary": _WITH_MASTER,
        "a cvxpy solver": _WITH_MASTER,
        "solver_options": _WITH_MASTER,
        "solver='native'": tuple(name for name in ALGORITHMS if name != "compact"),
    }
    for option, able in algorithms.items():
        if used[option] and o.algorithm not in able:
            instead = " or ".join(map(repr, able))
            yield f"algorithm={o.algorithm!r} cannot take {option}: use {instead}"
    clashes = {
        "constraint='strictly_trivial'": (
            "has no loss but the number of wrong samples, and no max-sum problem to relax",
            ["cost", "class_weight", "relaxed=True", "rescaling='slack'", "penalty='l1'"],
        ),
        "rescaling='slack'": ("does not factor, so it has no LP", ["relaxed=True"]),
        "kernel": (
            "has no weight for each feature",
            ["penalty='l1'", "tied_unary", "extra_constraints"],
        ),
        "penalty='l1'": ("has a lower bound only on the whole space", ["extra_constraints"]),
    }
    for option, (reason, others) in clashes.items():
        for other in others:
            if used[option] and used[other]:
                yield f"{option} {reason}, so it does not go with {other}: leave out one of them"
    for option in (
        "extra_constraints",
        "penalty='l1'",
        "regularise_potentials=False",
        "solver_options",
    ):
        if used[option] and used["solver='native'"]:
            yield f"{option} would need a cvxpy solver, not solver='native': use solver='auto'"
    if used["regularise_potentials=False"] and o.constraint != "strictly_trivial":
        yield "only constraint='strictly_trivial' has potentials: use regularise_potentials=True"
    if training.is_supermodular and o.pairwise == "potts" and training.model.n_labels >= 3:
        yield (
            f"with {training.model.n_labels} labels the only supermodular Potts table is constant: "
            "use pairwise='symmetric', or constraint=None"
        )
    if o.oracle == "mincut" and training.has_tables and not training.is_supermodular:
        yield (
            "oracle='mincut' needs supermodular tables: "
            "pass constraint='supermodular', or oracle='auto'"
        )
    if o.relaxed and o.oracle not in ("auto", "lp", "tree", "mincut"):
        yield (
            f"relaxed=True takes its rows from the LP, which oracle={o.oracle!r} "
            "does not solve: pass oracle='auto' or 'lp'"
        )


def _graph_faults(o: SimpleNamespace, training: Training) -> Iterator[str]:
    on_polytope = o.algorithm in _ON_LOCAL_POLYTOPE and not (o.relaxed or training.is_supermodular)
    by_sums = o.algorithm == "exponentiated_gradient"
    if not (on_polytope or by_sums):
        return
    for batch in training.data.batches(training.model):
        has_cycle, name = cycle_counts(batch.graphs) > 0, f"algorithm={o.algorithm!r}"
        for sample in batch.samples.start + np.flatnonzero(has_cycle & on_polytope):
            yield (
                f"{name} works on the local polytope, whose optimum may differ because sample "
                f"{sample} has a cycle: pass relaxed=True, or use algorithm='cutting_plane'"
            )
            return
        out_of_reach = has_cycle & (bool(o.relaxed) | ~can_sum(batch.graphs))
        for sample in batch.samples.start + np.flatnonzero(out_of_reach & by_sums):
            yield (
                f"{name} sums over labelings, so a graph with a cycle, like sample {sample}, must "
                "be small and not relaxed: use algorithm='cutting_plane' or 'frank_wolfe'"
            )
            return


def check_cluster_combination(svm: Any) -> None:
    o = _options(svm)
    check_choice("algorithm", o.algorithm, ALGORITHMS)
    edges = getattr(svm, "edges", None)
    if o.algorithm not in _WITH_DRIVER:
        reason = f"algorithm={o.algorithm!r} needs the samples: use 'cutting_plane' or 'one_slack'"
    elif o.kernel is not None:
        reason = "a kernel needs all pairs of training nodes: use explicit features"
    elif o.constraint == "strictly_trivial":
        reason = "constraint='strictly_trivial' has weights for each sample: use 'supermodular'"
    elif isinstance(edges, str) and edges == "tree":
        reason = "edges='tree' needs all of y: pass the edges_ of a fit on a part of the data"
    else:
        return
    raise ValueError(f"this cannot run on a cluster, since {reason}, or fit in one process")


def refuse_on_cluster() -> NoReturn:
    raise ValueError(
        "this needs the samples in one process. A cluster runs the SVMs' fit and rounds, "
        "and every estimator's predict and score"
    )


def require_exact_oracle(training: Training) -> None:
    """A perceptron, or its LP, can prove nothing with another."""
    if training.constraint == "strictly_trivial":
        return
    if training.oracle in ("trws", "lp"):
        raise ValueError(f"the perceptron needs an exact oracle, which {training.oracle!r} is not")
    if training.oracle != "auto" or training.constraint == "supermodular":
        return
    for batch in training.data.batches(training.model):
        for graph in np.flatnonzero(~AutoSeparation(batch.graphs).is_always_exact):
            raise ValueError(
                f"the perceptron needs an exact oracle, and sample {batch.samples.start + graph} "
                "is too large a graph with cycles: pass constraint='supermodular' or "
                "'strictly_trivial', or oracle='search' if you can wait"
            )


def check_online_combination(update: str, loss: str, cost_augmented: bool | None) -> None:
    if update != "dual_coordinate_ascent" and loss != "hinge":
        raise ValueError(f"update={update!r} has no loss={loss!r}: use 'dual_coordinate_ascent'")
    if update == "dual_coordinate_ascent" and cost_augmented not in (None, loss == "hinge"):
        raise ValueError(f"loss={loss!r} decides whether to add the cost: use cost_augmented=None")


def check_crf_combination(crf: Any) -> None:
    if crf.loss in ("log", "joint") and not (crf.cost is None and crf.class_weight is None):
        raise ValueError(f"loss={crf.loss!r} has no cost: use loss='softmax_margin' or 'risk'")
    if crf.loss == "joint" and crf.pairwise != "full":
        raise ValueError("loss='joint' counts each transition: use pairwise='full'")
