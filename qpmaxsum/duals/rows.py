"""A fit's rows, with their multipliers."""

from typing import Any

import numpy as np
import pandas as pd

from qpmaxsum._arrays import Array, IntArray
from qpmaxsum.duals.fit import Fit
from qpmaxsum.duals.lp import WHOLE
from qpmaxsum.duals.table import Table
from qpmaxsum.families.strictly_trivial import StrictlyTrivial
from qpmaxsum.families.supermodular import Supermodular
from qpmaxsum.maxsum.supermodularity import second_differences
from qpmaxsum.qp.rows import HARD

# Relative to the largest weight, which prices and second differences share their unit with.
_BINDING = 1e-5


def multipliers(svm: Any) -> pd.DataFrame:
    """Every row of a fitted SVM, a round or a working set, under the name of its family.

    | column | meaning |
    |---|---|
    | index | the row's number in the working set |
    | family | the name of the row's family |
    | example | the example whose slack relaxes it, or −1 for a hard row |
    | place | the family's own number for the row, or −1 |
    | room | ⟨w, z⟩ + ξ − b, under the fitted weights. A row with room has no multiplier |
    | multiplier | α, the rate at which the optimum rises with the row's right side |

    The rows that only say ξ ≥ 0 are left out.
    """
    fit = Fit.of(svm)
    working_set, rows = fit.working_set, fit.working_set.rows
    slacks = np.append(working_set.slacks(fit.weights), 0)[rows.example]
    columns = {
        "family": working_set.family,
        "example": rows.example,
        "place": rows.place,
        "room": slacks - working_set.violations(fit.weights),
        "multiplier": working_set.multipliers,
    }
    return Table(columns).rename_axis("row")[~rows.is_zero]


def active_rows(svm: Any, threshold: float = 1e-4) -> pd.DataFrame:
    """The rivals that shape a fitted SVM's weights: its margin rows with a positive multiplier.

    | column | meaning |
    |---|---|
    | index | the row's number in `svm.working_set_` |
    | example | the training sample |
    | rival | what the truth must beat: a flat tuple of labels, or a `StructuredSVM`'s output |
    | loss | the lead that the row asks for, b |
    | lead | by how much the truth beats the rival under the fitted weights, ⟨w, z⟩ |
    | slack | the example's ξ over the kept rows. At the optimum, lead + slack = loss |
    | multiplier | α, the rate at which the optimum rises with the row's loss |
    | fractional | whether the rival mixes labelings. `rival` then has each node's likeliest label |

    Under `constraint="strictly_trivial"` a rival is one label or pair, and a column `nodes` says
    whose it is. Under `rescaling="slack"`, `lead` is multiplied by the loss. Algorithms without a
    working set keep one fractional rival for each example. Only a max-sum classifier has the column
    `fractional`. If you added a soft family, a column `family` names each row's.

    Args:
        svm: A fitted SVM, a `Round` or a `WorkingSet`.
        threshold: Multipliers below this share of the largest count as zero.
    """
    fit = Fit.of(svm)
    working_set, active = fit.working_set, fit.active(threshold)
    rows = working_set.rows
    columns = {
        "example": rows.example[active],
        **_rivals(fit, active),
        "loss": rows.b[active],
        "lead": (rows.b - working_set.violations(fit.weights))[active],
        "slack": working_set.slacks(fit.weights)[rows.example[active]],
        "multiplier": working_set.multipliers[active],
    }
    if "fractional" in columns:
        columns["fractional"] = columns.pop("fractional").astype(bool)
    table = Table(columns, index=pd.Index(active, name="row"))
    return table.sort_values(["example", "multiplier"], ascending=[True, False], kind="stable")


def _rivals(fit: Fit, active: IntArray) -> dict[str, Array]:
    """The columns that say what each row guards against. Rows that a user made have None."""
    working_set, rows = fit.working_set, fit.working_set.rows
    is_own = np.array([each.constraint is not None for each in working_set.space.families])
    is_own, family = is_own[rows.family], working_set.family
    columns = {"family": family[active]} if (is_own & (rows.example != HARD)).any() else {}
    if fit.graph_layout is None:
        return columns | ({} if rows.output is None else {"rival": rows.output[active]})
    is_local = bool((family == StrictlyTrivial.name).any())
    names = ["nodes"] * is_local + ["rival", "fractional"]
    describe, blank = _local_rival if is_local else _whole_rival, (None,) * len(names)
    cells = [blank if is_own[row] else describe(fit, row) for row in active]
    return columns | {
        name: np.fromiter((own[place] for own in cells), dtype=object, count=len(cells))
        for place, name in enumerate(names)
    }


def _whole_rival(fit: Fit, row: int) -> tuple[tuple, bool]:
    marginals = fit.rival_marginals(row)
    labels = fit.training.layout.classes[marginals.argmax(axis=1)]
    return tuple(labels.tolist()), bool(marginals.max(axis=1).min() < WHOLE)


def _local_rival(fit: Fit, row: int) -> tuple[tuple, tuple, bool]:
    """A row's place is its rival's entry in the example's θ. A merged row has none."""
    data, classes, rows = fit.training.data, fit.training.layout.classes, fit.working_set.rows
    example, place, size = rows.example[row], int(rows.place[row]), len(classes)
    if place < 0:
        return (), (), True
    pair = place - size * len(fit.training.truth_of(example))
    if pair < 0:
        return (place // size,), tuple(classes[[place % size]].tolist()), False
    edge, entry = divmod(pair, size**2)
    ends = data.edges[data.edge_start[example] + edge]
    return tuple(ends.tolist()), tuple(classes[list(divmod(entry, size))].tolist()), False


def support(svm: Any, threshold: float = 1e-4) -> pd.DataFrame:
    """The examples that have an active row. Leaving out all others would change nothing.

    | column | meaning |
    |---|---|
    | index | the training sample |
    | rivals | how many of its rows `active_rows` lists |
    | spent | the sum of its rivals' multipliers |
    | budget | its C, which `spent` cannot exceed. Under squared slacks there is none: ∞ |
    | slack | its ξ over the kept rows. At the optimum it is zero unless the budget is all spent |

    The arguments are those of `active_rows`.
    """
    fit = Fit.of(svm)
    working_set = fit.working_set
    examples, counts = np.unique(working_set.example[fit.active(threshold)], return_counts=True)
    columns = {
        "rivals": counts,
        "spent": working_set.spent[examples],
        "budget": np.where(working_set.objective.is_squared, np.inf, working_set.C[examples]),
        "slack": working_set.slacks(fit.weights)[examples],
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
    rows, layout = fit.working_set.rows, fit.graph_layout
    classes = layout.classes.tolist() if layout else []
    chosen = np.flatnonzero(fit.working_set.family == Supermodular.name)
    tables = layout.model.expand(fit.weights).tables if layout else np.empty((0, 1, 1))
    differences = second_differences(tables)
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
