"""What the rows of a study add up to. Only verified runs count as solved."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qpmaxsum.study.statistics import shifted_geometric_means, suitable_shift

_SUMMARY = (
    *("formulation", "solver", "instances", "declined", "claimed", "verified", "success_rate"),
    *("mean_seconds", "ratio", "shift"),
)


def ranked_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Each solver's run at its first tolerance."""
    return table.drop_duplicates(["instance", "formulation", "solver"])


def seconds_by_formulation(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each formulation, instances by solvers, with ∞ where no run is verified.

    An instance that no solver could take, such as a QP too large to write out, is left out.
    """
    for formulation, rows in _attempted(table).groupby("formulation", sort=False):
        times = rows.assign(seconds=rows.seconds.where(rows.verified))
        seconds = times.pivot(index="instance", columns="solver", values="seconds")
        yield formulation, seconds[rows.solver.unique()].fillna(np.inf)


def _attempted(table: pd.DataFrame) -> pd.DataFrame:
    rows = ranked_rows(table)
    applies = rows.status != "not_applicable"
    return rows[applies.groupby([rows.instance, rows.formulation]).transform("any").astype(bool)]


def summary(table: pd.DataFrame, time_limit: float) -> pd.DataFrame:
    runs = _attempted(table).assign(declined=table.status == "not_applicable")
    tallies = runs.groupby(["formulation", "solver"])[["declined", "claimed"]].sum()
    rows = []
    for formulation, seconds in seconds_by_formulation(table):
        shift = suitable_shift(seconds.to_numpy())
        means = shifted_geometric_means(seconds.to_numpy(), shift, time_limit)
        for column in np.argsort(means, kind="stable"):
            solver, mean = seconds.columns[column], means[column]
            verified = int(np.isfinite(seconds[solver]).sum())
            counts = len(seconds), *tallies.loc[formulation, solver], verified
            rows.append(
                (
                    formulation,
                    solver,
                    *counts,
                    verified / len(seconds),
                    mean,
                    mean / means.min(),
                    shift,
                )
            )
    return pd.DataFrame(rows, columns=list(_SUMMARY))


def fastest(table: pd.DataFrame) -> pd.DataFrame:
    """For each instance and formulation, the quickest verified choice, and `auto` beside it."""
    keys, rows = ["instance", "formulation"], _attempted(table)
    is_auto = rows.solver == "auto"
    best = rows[rows.verified & ~is_auto].sort_values("seconds").drop_duplicates(keys)
    auto = rows[is_auto]
    auto = auto[keys].assign(
        auto=auto.method, auto_seconds=auto.seconds.where(auto.verified, np.inf)
    )
    both = rows[keys].drop_duplicates().merge(best[[*keys, "solver", "seconds"]], how="left")
    both = both.merge(auto, how="left")
    return both.assign(auto_ratio=both.auto_seconds / both.seconds)


def false_claims(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.claimed & ~table.verified]


def errors(rows: pd.DataFrame) -> pd.Series:
    """The largest of each run's residuals and its gap."""
    return rows[["primal_residual", "dual_residual", "gap"]].max(axis=1, skipna=False)
