"""A fit's rows, with their multipliers."""

from typing import Any

import numpy as np
import pandas as pd

from qpmaxsum.constraints.rows import HARD
from qpmaxsum.constraints.working_set import STRICTLY_TRIVIAL, SUPERMODULAR
from qpmaxsum.duals.fit import Fit, spent
from qpmaxsum.duals.lp import WHOLE
from qpmaxsum.duals.table import Table
from qpmaxsum.maxsum.supermodularity import second_differences

# Relative to the largest weight, which prices and second differences share their unit with.
_BINDING = 1e-5


def active_rows(svm: Any, threshold: float = 1e-4) -> pd.DataFrame:
    """The rivals that shape a fitted SVM's weights: its margin rows with a positive multiplier.

    | column | meaning |
    |---|---|
    | index | the row's number in `svm.working_set_` |
    | example | the training sample |
    | rival | the labeling that the truth must beat, as a flat tuple of labels |
    | loss | the lead that the row asks for, b |
    | lead | by how much the truth beats the rival under the fitted weights, ⟨w, z⟩ |
    | slack | the example's ξ over the kept rows. At the optimum, lead + slack = loss |
    | multiplier | α, the rate at which the optimum rises with the row's loss |
    | fractional | whether the rival mixes labelings. `rival` then has each node's likeliest label |

    Under `constraint="strictly_trivial"` a rival is one label or pair, and a column `nodes` says
    whose it is. Under `rescaling="slack"`, `lead` is multiplied by the loss. Algorithms without a
    working set keep one fractional rival for each example.

    Args:
        svm: A fitted SVM.
        threshold: Multipliers below this share of the largest count as zero.
    """
    fit = Fit.of(svm)
    working_set, active = fit.working_set, fit.active(threshold)
    rows = working_set._rows
    is_local = bool((rows.family == STRICTLY_TRIVIAL).any())
    describe = _local_rival if is_local else _whole_rival
    columns = ["rival", "fractional", *["nodes"] * is_local]
    rivals = Table([describe(fit, row) for row in active], index=active, columns=columns)
    leads = rows.b - working_set._examples.violations(rows, fit.weights)
    table = Table(
        {
            "example": rows.example[active],
            **({"nodes": rivals["nodes"]} if is_local else {}),
            "rival": rivals["rival"],
            "loss": rows.b[active],
            "lead": leads[active],
            "slack": working_set._slacks(fit.weights)[rows.example[active]],
            "multiplier": working_set.multipliers[active],
            "fractional": rivals["fractional"].astype(bool),
        },
        index=pd.Index(active, name="row"),
    )
    return table.sort_values(["example", "multiplier"], ascending=[True, False], kind="stable")


def _whole_rival(fit: Fit, row: int) -> tuple[tuple, bool]:
    marginals = fit.rival_marginals(row)
    labels = fit.training.classes[marginals.argmax(axis=1)]
    return tuple(labels.tolist()), bool(marginals.max(axis=1).min() < WHOLE)


def _local_rival(fit: Fit, row: int) -> tuple[tuple, bool, tuple]:
    """A row's place is its rival's entry in the example's θ. A merged row has none."""
    data, classes, rows = fit.training.data, fit.training.classes, fit.working_set._rows
    example, place, size = rows.example[row], int(rows.place[row]), len(classes)
    if place < 0:
        return (), True, ()
    pair = place - size * len(fit.truth(example))
    if pair < 0:
        return tuple(classes[[place % size]].tolist()), False, (place // size,)
    edge, entry = divmod(pair, size**2)
    ends = data.edges[data.edge_start[example] + edge]
    return tuple(classes[list(divmod(entry, size))].tolist()), False, tuple(ends.tolist())


def support(svm: Any, threshold: float = 1e-4) -> pd.DataFrame:
    """The examples that have an active row. Leaving out all others would change nothing.

    | column | meaning |
    |---|---|
    | index | the training sample |
    | rivals | how many of its rows `active_rows` lists |
    | spent | the sum of its rivals' multipliers |
    | budget | its C, which `spent` cannot exceed |
    | slack | its ξ over the kept rows. At the optimum it is zero unless the budget is all spent |

    The arguments are those of `active_rows`.
    """
    fit = Fit.of(svm)
    working_set = fit.working_set
    examples, counts = np.unique(working_set.example[fit.active(threshold)], return_counts=True)
    columns = {
        "rivals": counts,
        "spent": spent(working_set)[examples],
        "budget": working_set.C[examples],
        "slack": working_set._slacks(fit.weights)[examples],
    }
    return Table(columns, index=pd.Index(examples, name="example"))


def supermodularity(svm: Any) -> pd.DataFrame:
    """Each inequality g(a, c) + g(b, d) ≥ g(a, d) + g(b, c) of a supermodular fit [8].

    | column | meaning |
    |---|---|
    | index | the row's number in `svm.working_set_` |
    | table | the table's number in `svm.pairwise_coef_` |
    | first, second | adjacent labels: (a, b) of an edge's first end, and (c, d) of its second |
    | room | the left side minus the right, under the fitted weights |
    | price | the multiplier: the rate at which the optimum would fall if room could be negative |
    | binding | whether it has a price, or no room. Within `tol`, a priced one may keep a little |

    A symmetric table's mirrored inequalities are one row. Other fits give an empty table.
    """
    fit = Fit.of(svm)
    rows, classes = fit.working_set._rows, fit.training.classes.tolist()
    chosen = np.flatnonzero((rows.example == HARD) & (rows.family == SUPERMODULAR))
    differences = second_differences(fit.training.model.expand(fit.weights).tables)
    table, first, second = np.unravel_index(rows.place[chosen], np.maximum(differences.shape, 1))
    room, price = differences[table, first, second], fit.working_set.multipliers[chosen]
    negligible = _BINDING * np.abs(fit.weights).max(initial=0)
    columns = {
        "table": table,
        "first": [tuple(classes[label : label + 2]) for label in first],
        "second": [tuple(classes[label : label + 2]) for label in second],
        "room": room,
        "price": price,
        "binding": (price > negligible) | (room <= negligible),
    }
    return Table(columns, index=pd.Index(chosen, name="row"))
