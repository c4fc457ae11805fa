"""The objects behind the stored pickles, and what a user reads from each."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV

import qpmaxsum as qm
from qpmaxsum.cluster import Data
from tests.released import cases
from tests.released.cases import HERE, plain

FOLDER = HERE / "pickles"


def cubic(first, second):
    return (first @ second.T / 8 + 1) ** 3


def small_weights(w):
    return [w.unary <= 0.125]


class Narrow(qm.MaxSumSVM):
    """A user's subclass, which shows only one option."""

    def __init__(self, C=0.5):
        super().__init__(C, pairwise="symmetric")


def _few(data, count=3):
    return data[0][:count], data[1][:count]


CHAINS, SPARSE, GRAPHS = _few(cases.CHAINS), _few(cases.SPARSE), _few(cases.GRAPHS)
GRIDS, CLEAN, SYMBOLS = _few(cases.GRIDS, 2), _few(cases.CLEAN), _few(cases.SYMBOLS)
ROWS, FRAME, SETS = _few(cases.ROWS, 12), _few(cases.FRAME, 12), _few(cases.SETS, 8)
_SVM, _TRIVIAL = "MaxSumSVM", {"constraint": "strictly_trivial"}

# Each is a class, its options, and its data.
SVMS = {
    "svm": (_SVM, {"C": 0.5, "class_weight": {"mid": 2.0}}, CHAINS),
    "supermodular": (_SVM, {"constraint": "supermodular", "labels": [2, 1, 0]}, GRIDS),
    "strictly_trivial": (_SVM, _TRIVIAL, CLEAN),
    "free_potentials": (_SVM, _TRIVIAL | {"regularise_potentials": False}, CLEAN),
    "l1": (_SVM, {"penalty": "l1", "fit_intercept": False}, CHAINS),
    "one_slack": (_SVM, {"algorithm": "one_slack", "C": 0.0625, "relaxed": True}, GRAPHS),
    "subgradient": (_SVM, {"algorithm": "subgradient", "max_iter": 3}, CHAINS),
    "extra_constraints": (_SVM, {"extra_constraints": small_weights}, CHAINS),
    "callable_kernel": (_SVM, {"kernel": cubic, "rescaling": "slack"}, _few(CHAINS, 2)),
    "paged_kernel": (_SVM, {"kernel": "poly", "degree": 2, "solver": "native"}, SPARSE),
    "one_slack_kernel": (_SVM, {"kernel": "linear", "algorithm": "one_slack", "C": 0.0625}, CHAINS),
    "multiclass": ("MulticlassSVM", {"class_weight": "balanced"}, FRAME),
    "multiclass_kernel": (
        "MulticlassSVM",
        {"kernel": "rbf", "fit_intercept": False},
        _few(ROWS, 7),
    ),
    "multilabel": ("MultilabelSVM", {"edges": "tree"}, SETS),
}
ESTIMATORS = SVMS | {
    "crf": ("MaxSumCRF", {}, CHAINS),
    "joint_crf": ("MaxSumCRF", {"loss": "joint"}, SYMBOLS),
    "online": ("MaxSumOnline", {"max_iter": 2}, CHAINS),
    "perceptron": ("MaxSumPerceptron", {"average": True}, CLEAN),
}
_TABLES = "weights", "support", "active_rows", "supermodularity", "kkt"


def of_estimator(fitted, data):
    """`cases.contents`, with the working set and the dual tables."""
    found = {"options": options(fitted)}
    if hasattr(fitted, "working_set_"):
        found["working set"] = of_working_set(fitted.working_set_)
        found["tables"] = {name: _table(name, fitted) for name in _TABLES}
    read = cases.contents(fitted, data)
    for name in "working_set_", "recipe_", *found["options"]:
        read.pop(name, None)
    return found | read


def options(estimator):
    given = estimator.get_params().items()
    return plain({name: getattr(value, "__name__", value) for name, value in given})


def _table(name, fitted):
    """Its columns, or None if it is refused. Later releases polish a fit, so its numbers move."""
    try:
        table = getattr(qm.duals, name)(fitted)
    except ValueError:
        return None
    return plain(table[["holds"]]) if name == "kkt" else dict.fromkeys(map(str, table.columns))


def of_working_set(rows):
    names = "b", "example", "C", "multipliers", "weights", "lower_bound"
    return plain({name: getattr(rows, name) for name in names} | {"text": repr(rows)})


def of_round(each):
    names = "number", "lower_bound", "objective", "added", "status", "gap"
    return _attributes(*names)(each) | {"working set": of_working_set(each.working_set)}


def _attributes(*names):
    return lambda made: plain({name: getattr(made, name) for name in names})


# For each object that is no estimator, what a user reads from it.
READERS = {
    "working_set": lambda rows: of_working_set(rows) | {"z": plain(rows.z)},
    "round": of_round,
    "kernel_round": of_round,
    "sample": lambda each: plain(qm.MaxSumPerceptron().fit([each], CLEAN[1][:1]).unary_coef_),
    "problem": lambda problem: plain([problem.theta, qm.solve(problem).value]),
    "solution": _attributes("labels", "value", "upper_bound", "is_optimal"),
    "result": lambda each: plain([each.status, each.value, dict(each.primal), dict(each.dual)]),
    "search": lambda search: of_estimator(search.best_estimator_, ROWS),
    "subclass": partial(of_estimator, data=CHAINS),
    "on_cluster": partial(of_estimator, data=GRIDS),
    "unfitted": lambda estimators: [options(each) for each in estimators],
    "recipes": lambda models: [plain(each.unary_coef_) for each in models],
}


def on_cluster(svm):
    from distributed import Client

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(
        processes=False, protocol="tcp", host="127.0.0.1", scheduler_kwargs=scheduler
    ) as client:
        return svm.fit(Data.split(client, *GRIDS, n_partitions=2))


def everything():
    """Each object to pickle, with the function that reads it."""
    made = {
        "working_set": qm.WorkingSet(np.eye(3), [1, 2, 0.5], [0, 1, -1], C=[1, 2]),
        "round": list(cases.estimator(SVMS["supermodular"]).rounds(*GRIDS))[2],
        "kernel_round": list(cases.estimator(SVMS["paged_kernel"]).rounds(*SPARSE))[2],
        "sample": CLEAN[0][0],
        "problem": cases.problem(),
        "solution": qm.solve(cases.problem()),
        "result": qm.formulations.lp_relaxation(cases.problem()).solve(),
        "search": GridSearchCV(qm.MulticlassSVM(), {"C": [0.5, 2]}, cv=2).fit(*ROWS),
        "subclass": Narrow().fit(*CHAINS),
        "on_cluster": on_cluster(qm.MaxSumSVM(constraint="supermodular")),
        "unfitted": [cases.estimator(case) for case in ESTIMATORS.values()],
        "recipes": [qm.load(path) for path in recipe_models()],
    }
    return {name: (each, READERS[name]) for name, each in made.items()} | {
        name: (cases.estimator(case).fit(*case[2]), partial(of_estimator, data=case[2]))
        for name, case in ESTIMATORS.items()
    }


def recipe_models():
    return sorted((HERE.parent / "io" / "version_1").glob("*.qpm"))
