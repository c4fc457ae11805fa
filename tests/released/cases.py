"""The data and the options behind the stored files.

A checkpoint holds a hash of its data, so these are small multiples of ¼, made without a random
generator: they are the same bits on every machine.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import qpmaxsum as qm
from tests.released.surface import attributes

HERE = Path(__file__).parent

_CODES = np.arange(48) ** 2 // 5 % 3
_NOISE = (np.arange(144).reshape(48, 3) ** 3 % 23 - 11) / 4
_ROWS = 2 * np.eye(3)[_CODES] + _NOISE
_WORDS = np.array(["low", "mid", "top"])[_CODES]
_TRIANGLE = [(0, 1), (1, 2), (0, 2), (2, 3)]

CHAINS = [qm.Sample.chain(each) for each in np.split(_ROWS, 12)], np.split(_WORDS, 12)
SPARSE = [qm.Sample.chain(sparse.csr_array(each.features)) for each in CHAINS[0]], CHAINS[1]
GRIDS = [qm.Sample.grid(each) for each in _ROWS.reshape(8, 2, 3, 3)], _CODES.reshape(8, 2, 3)
GRAPHS = (
    [qm.Sample(each, _TRIANGLE, abs(each[:, :2])) for each in np.split(_ROWS, 12)],
    np.split(_CODES, 12),
)
SYMBOLS = [qm.Sample.chain(np.eye(3)[each.features.argmax(1)]) for each in CHAINS[0]], CHAINS[1]
CLEAN = [qm.Sample.chain(np.eye(3)[each]) for each in GRAPHS[1]], GRAPHS[1]
ROWS = _ROWS, _WORDS
FRAME = pd.DataFrame(_ROWS, columns=["b", "a", "c"]), _CODES
SETS = _ROWS, np.column_stack([_CODES == 0, _CODES > 1, _NOISE[:, 0] > 0]).astype(int)
# Each row's columns run backwards, which is valid and which a fingerprint sees.
_BACKWARDS = _ROWS[:, ::-1].ravel(), np.tile([2, 1, 0], 48), 3 * np.arange(49)
UNSORTED_ROWS = sparse.csr_array(_BACKWARDS), _WORDS

_COST = [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
_SVM = "MaxSumSVM"

# Each is a class, its options, and its data.
MODELS = {
    "svm": (_SVM, {"C": 0.5, "cost": _COST, "class_weight": {"mid": 2.0}}, CHAINS),
    "supermodular": (_SVM, {"constraint": "supermodular", "labels": [2, 1, 0]}, GRIDS),
    "strictly_trivial": (_SVM, {"constraint": "strictly_trivial"}, CLEAN),
    "tied": (_SVM, {"tied_unary": np.eye(3, dtype=int), "pairwise": "potts"}, GRAPHS),
    "l1": (_SVM, {"penalty": "l1", "fit_intercept": False}, CHAINS),
    "gaussian": (_SVM, {"kernel": "gaussian", "gamma": 0.25}, CHAINS),
    "sparse_polynomial": (_SVM, {"kernel": "poly", "degree": 2, "solver": "native"}, SPARSE),
    "crf": ("MaxSumCRF", {}, CHAINS),
    "joint_crf": ("MaxSumCRF", {"loss": "joint"}, SYMBOLS),
    "online": ("MaxSumOnline", {"max_iter": 2}, CHAINS),
    "perceptron": ("MaxSumPerceptron", {"average": True}, CLEAN),
    "multiclass": ("MulticlassSVM", {}, FRAME),
    "multiclass_kernel": ("MulticlassSVM", {"kernel": "rbf"}, ROWS),
    "multilabel": ("MultilabelSVM", {"edges": "tree"}, SETS),
}
# The native master keeps a kernel's eigenvectors, which differ between machines, out of the hash.
CHECKPOINTS = {
    "chains": (_SVM, {"cost": _COST}, CHAINS),
    "sparse": (_SVM, {}, SPARSE),
    "edge_features": (_SVM, {}, GRAPHS),
    "supermodular": (_SVM, {"constraint": "supermodular"}, GRIDS),
    "one_slack": (_SVM, {"algorithm": "one_slack"}, CHAINS),
    "strictly_trivial": (_SVM, {"constraint": "strictly_trivial"}, CLEAN),
    "kernel": (_SVM, {"kernel": "gaussian", "solver": "native"}, CHAINS),
    "multiclass": ("MulticlassSVM", {}, ROWS),
    "unsorted_rows": ("MulticlassSVM", {"fit_intercept": False}, UNSORTED_ROWS),
    "multilabel": ("MultilabelSVM", {}, SETS),
}


def estimator(case, **more):
    name, options, _ = case
    return getattr(qm, name)(**options, **more)


def problem():
    tables = np.arange(36).reshape(4, 3, 3) ** 2 % 7
    return qm.MaxSumProblem(_ROWS[:4], _TRIANGLE, tables)


def study():
    instance = qm.study.Instance("triangle", problem(), formulations=["relaxation", "labeling"])
    return qm.study.Study([instance], ["HIGHS", "exhaustive"], repeats=1)


def objects():
    """Objects whose attributes are set as they are made, and so are not seen on their classes."""
    relaxation = qm.formulations.lp_relaxation(problem())
    found = {
        "Sample": GRAPHS[0][0],
        "MaxSumProblem": problem(),
        "Solution": qm.solve(problem()),
        "Model": relaxation,
        "Result": relaxation.solve(),
        "Results": qm.study.Results(HERE / "study"),
    }
    for name in "svm", "gaussian", "crf", "online", "perceptron", "multiclass", "multilabel":
        found[f"fitted {name}"] = estimator(MODELS[name]).fit(*MODELS[name][2])
    return found | {"WorkingSet": found["fitted svm"].working_set_}


def contents(fitted, data):
    """What a user can read from a loaded estimator, as JSON holds it."""
    found = {name: getattr(fitted, name) for name in attributes(fitted)}
    found |= {"class": type(fitted).__name__, "predict": fitted.predict(data[0])}
    if hasattr(fitted, "problem"):
        found["problem"] = fitted.problem(data[0][0]).theta
    if hasattr(fitted, "decision_function"):
        found["decision_function"] = fitted.decision_function(data[0][:4])
    if hasattr(fitted, "partial_fit"):
        found["partial_fit"] = np.copy(fitted.partial_fit(*data).unary_coef_)
    return plain(found)


def plain(value):
    if isinstance(value, pd.DataFrame):
        value = value.astype(object).where(value.notna(), None).to_dict("list")
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value
