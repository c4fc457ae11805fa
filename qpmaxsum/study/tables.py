"""Tables as CSV and LaTeX, and their cells as text. Users' names stay text in each."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qpmaxsum.io.tables import guarded

TEXT_COLUMNS = ("instance", "family", "formulation", "solver", "method", "status", "reason")
COLUMNS = (
    *("instance", "family", "size", "seed", "formulation", "solver", "method", "tolerance"),
    *("status", "claimed", "verified", "objective", "dual_objective"),
    *("primal_residual", "dual_residual", "gap", "iterations"),
    *("seconds", "build_seconds", "compile_seconds", "solve_seconds"),
    *("min_seconds", "max_seconds", "cpu_seconds", "peak_memory_mb", "reason"),
)
RUN_COLUMNS = ("instance", "formulation", "solver", "tolerance")
TRACE_COLUMNS = ("round", "seconds", "oracle_calls", "distance", "gap")
# pandas' own escaping misses < > |, which print as other signs, [ and * after a row's \\, and the
# ligatures of - and `.
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*-`"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def csv_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(
        guarded(value) if isinstance(value, str) else value for value in values
    )
    return line.getvalue()


def cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)


def as_latex(table: pd.DataFrame) -> str:
    """A booktabs table, with a rule wherever the first column changes."""

    def escaped(value: Any) -> str:
        return cell(value).translate(_LATEX)

    cells = table.astype(object).map(escaped).rename(columns=escaped)
    first = cells.iloc[:, 0].to_numpy()
    cells.iloc[1:, 0] = np.where(first[1:] == first[:-1], first[1:], "\\midrule\n" + first[1:])
    alignment = "".join("r" if numeric else "l" for numeric in are_numeric(table))
    tabular = cells.to_latex(index=False, column_format=alignment, escape=False)
    return f"% Needs \\usepackage{{booktabs}}.\n{tabular}"


def are_numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
