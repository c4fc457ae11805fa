"""Tables as CSV, HTML and LaTeX. Users' names stay text in each."""

import csv
import io
from collections.abc import Iterable
from html import escape
from typing import Any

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


def as_html(table: pd.DataFrame) -> str:
    kinds = [" class=number" if numeric else "" for numeric in _are_numeric(table)]

    def row(tag: str, values: Iterable[Any]) -> str:
        cells = zip(kinds, values, strict=True)
        return f"<tr>{''.join(f'<{tag}{k}>{escape(cell(v))}</{tag}>' for k, v in cells)}</tr>\n"

    body = "".join(row("td", values) for values in table.itertuples(index=False))
    head = row("th", table.columns)
    return f"<div class=wide><table><thead>{head}</thead><tbody>{body}</tbody></table></div>"


def as_latex(table: pd.DataFrame) -> str:
    """A booktabs table, with a rule wherever the first column changes."""

    def row(values: Iterable[Any]) -> str:
        return " & ".join(cell(value).translate(_LATEX) for value in values) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in _are_numeric(table))
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", row(table.columns)]
    for _, group in table.groupby(table.columns[0], sort=False):
        lines += [r"\midrule", *map(row, group.itertuples(index=False))]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _are_numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
