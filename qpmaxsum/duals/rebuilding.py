"""The weights, rebuilt from the multipliers."""

from typing import Any

import numpy as np
import pandas as pd

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.rows import HARD
from qpmaxsum.duals.fit import Fit
from qpmaxsum.duals.table import Table


def weights(svm: Any) -> pd.DataFrame:
    """Each weight of a fitted SVM, beside what the multipliers alone make of it.

    | column | meaning |
    |---|---|
    | part | "unary", "intercept" or "pairwise" |
    | feature | the node feature, or the table's number |
    | node | only in a `MultilabelSVM`: whose state a unary weight scores |
    | label | the label, or a table's pair of labels |
    | margins | Σ α z over the examples' rows |
    | supermodularity | Σ α z over the hard rows |
    | extra | the step from those two to the nearest point that `extra_constraints` allow |
    | rebuilt | the sum of those three |
    | fitted | the estimator's own weight |

    The last two agree at the optimum. Short of it, their distance is at most √(2 · gap), where the
    gap is that of `kkt`.
    """
    fit = Fit.of(svm)
    if fit.training.kernel_space is not None:
        raise ValueError("a kernel has no weight for each feature: read dual_coef_ instead")
    if fit.training.penalty == "l1":
        raise ValueError(
            "under penalty='l1' the multipliers give the weights' signs, not their sizes"
        )
    working_set, model = fit.working_set, fit.training.model
    rows, total = working_set._rows, working_set.weights
    hard = np.flatnonzero(rows.example == HARD)
    from_hard, rebuilt = working_set.multipliers[hard] @ rows.direct[hard], fit.projected(total)

    def expanded(vector: FloatArray) -> FloatArray:
        return np.concatenate(model.untied(vector))

    return _places(svm, fit).assign(
        margins=expanded(total - from_hard),
        supermodularity=expanded(from_hard),
        extra=expanded(rebuilt - total),
        rebuilt=expanded(rebuilt),
        fitted=expanded(fit.weights),
    )


def _places(svm: Any, fit: Fit) -> pd.DataFrame:
    model, classes = fit.training.model, fit.training.classes.tolist()
    names = getattr(svm, "feature_names_in_", range(svm.n_features_in_))
    inputs = [("unary", name) for name in names] + [("intercept", "")] * svm._has_intercept
    places: list[tuple] = [
        (*each, node, label)
        for node in range(model.nodes_per_row)
        for label in classes
        for each in inputs
    ]
    places += [
        ("pairwise", table, "", (first, second))
        for table in range(model.n_edge_features)
        for first in classes
        for second in classes
    ]
    table = Table(places, columns=["part", "feature", "node", "label"], dtype=object)
    return table if model.nodes_per_row > 1 else table.drop(columns="node")
