"""A study's report: one page that needs no other file, and its parts for a paper."""

import warnings
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context

from qpmaxsum.io.files import write_text
from qpmaxsum.study import rankings
from qpmaxsum.study.figures import FIGURES, TRACE_FIGURES, draw
from qpmaxsum.study.folder import Folder
from qpmaxsum.study.tables import RUN_COLUMNS, as_html, as_latex, cell, csv_line
from qpmaxsum.study.trials import TRIALS

_AUTO_FACTOR = 2
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc; }
h3 { margin-bottom: 0.3rem; } h3 span { font-weight: normal; color: #555; font-size: 0.9em; }
p { max-width: 46rem; } nav a { margin-right: 1rem; white-space: nowrap; }
img { max-width: 100%; } .wide { overflow-x: auto; } summary { cursor: pointer; margin: 0.5rem 0; }
table { border-collapse: collapse; font-size: 0.9em; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 0.7rem; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #333; } tbody tr:nth-child(even) { background: #f4f4f4; }
.number { text-align: right; white-space: nowrap; }
"""
_CAPTIONS = {
    "profiles": "The share of instances that each solver has verified within a factor of the "
    "fastest solver's time. Higher is better. At the right edge it is the success rate.",
    "time_against_size": "Verified runs of the first 30 families, as medians over seeds. "
    "The panels of one family "
    "share their axes, so its formulations can be compared.",
    "accuracy_against_time": "Each run that left a point, at every tolerance. Lines join the "
    "tolerances of one solver on one instance. Runs below the dashed line pass the check. Errors "
    "are drawn between 1e-16 and 1.",
    "distance_against_time": "The share of each learner's best objective so far that lies above "
    "the optimum, down to 1e-6, on the first 30 instances. The optimum is the lower bound of a "
    "separate, tighter fit, so no distance is understated. A marker shows where a run ended.",
    "distance_against_oracle_calls": "The same, against the number of max-sum or sum-product "
    "problems of one example that were solved. compact and extragradient ask the oracle only to "
    "check their weights.",
}


def write(folder: Folder, table: pd.DataFrame) -> Path:
    settings = folder.record["settings"]
    folder.write_csv()
    ranking = _ranking(rankings.summary(table, settings["time_limit"]))
    write_text(folder.path / "table.tex", as_latex(ranking))
    traces = folder.traces()
    if not traces.empty:
        lines = map(csv_line, [traces.columns, *traces.itertuples(index=False)])
        write_text(folder.path / "traces.csv", "".join(lines))
    pictures = {n: _picture(n, traces if n in TRACE_FIGURES else table, folder) for n in FIGURES}
    sections = {
        "Ranking": _by_formulation(ranking, settings),
        "Performance profiles": pictures["profiles"],
        "Formulations": _formulations(table),
        "Time against size": pictures["time_against_size"],
        "Accuracy against time": pictures["accuracy_against_time"],
        "Learners": "".join(pictures[name] for name in TRACE_FIGURES),
        "Where the time goes": _stages(table),
        "Automatic choices": _auto(table),
        "False claims of optimality": _false_claims(table),
        "Other runs that are not verified": _failures(table),
        "Method and machine": _method(folder),
    }
    page = folder.path / "report.html"
    write_text(page, "\n".join(_page(_headline(table, folder), sections)))
    return page


def _page(headline: str, sections: dict[str, str]) -> Iterator[str]:
    shown = [
        (title.lower().replace(" ", "-"), title, body) for title, body in sections.items() if body
    ]
    yield '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<title>Solver study</title><link rel="icon" href="data:,"><style>{_STYLE}</style>'
    yield f"</head><body><h1>Solver study</h1>{headline}<nav>"
    yield from (f'<a href="#{anchor}">{title}</a>' for anchor, title, _ in shown)
    yield "</nav>"
    for anchor, title, body in shown:
        yield f'<section id="{anchor}"><h2>{title}</h2>\n{body}</section>'
    yield "</body></html>\n"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>\n"


def _headline(table: pd.DataFrame, folder: Folder) -> str:
    missing = folder.record["n_runs"] - len(table)
    return _paragraph(
        f"Instances: {table.instance.nunique()}. Runs: {len(table)}. "
        f"Verified: {table.verified.sum()}. "
        f"False claims of optimality: {len(rankings.false_claims(table))}. "
        + (f"The study is not finished: it lacks {missing} of its runs. " if missing else "")
        + "A run is verified if its relative residuals and its gap, recomputed from the "
        f"problem's data, are at most {folder.record['settings']['verify_tolerance']:g}. "
        "Only verified runs count as solved."
    )


def _ranking(summary: pd.DataFrame) -> pd.DataFrame:
    titles = {"success_rate": "success (%)", "mean_seconds": "mean (s)", "shift": "shift (s)"}
    return summary.assign(success_rate=100 * summary.success_rate).rename(columns=titles)


def _by_formulation(ranking: pd.DataFrame, settings: dict[str, Any]) -> str:
    html = _paragraph(
        "Each solver at its first tolerance. The mean is the shifted geometric mean of the times, "
        f"with the limit of {settings['time_limit']:g} s for each run that is not verified. "
        "The shift is the power of ten nearest to the median of the best times. A method "
        "declines an instance that it does not apply to, which counts as not verified."
    )
    for name, rows in ranking.groupby("formulation", sort=False):
        html += f"<h3>{escape(name)} <span>{escape(TRIALS[name].meaning)}</span></h3>"
        html += as_html(rows.drop(columns="formulation"))
    return html


def _picture(name: str, table: pd.DataFrame, folder: Folder) -> str:
    figure = draw(name, table, folder.record["settings"])
    if figure is None:
        return ""
    path = folder.path / "figures" / f"{name}.svg"
    path.parent.mkdir(exist_ok=True)
    # As text, a name shows in the reader's fonts even if matplotlib's lack its letters.
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure.savefig(path)
        figure.set_layout_engine("none")
        figure.savefig(path.with_suffix(".pdf"))
    source = f"data:image/svg+xml;base64,{b64encode(path.read_bytes()).decode()}"
    return f'{_paragraph(_CAPTIONS[name])}<img alt="{name.replace("_", " ")}" src="{source}">'


def _formulations(table: pd.DataFrame) -> str:
    best = rankings.fastest(table)
    if best.solver.isna().all():
        return ""
    names = best.solver.fillna("none").astype(str)
    times = best.seconds.map(lambda seconds: f", {cell(seconds)} s" if seconds >= 0 else "")
    cells = best.assign(best=names + times).pivot(index="instance", columns="formulation")["best"]
    cells = cells.reindex(best.instance.unique())
    html = _paragraph("The fastest verified solver for each way of posing an instance.")
    for kind in dict.fromkeys(trial.problem_types[-1] for trial in TRIALS.values()):
        own = [n for n, trial in TRIALS.items() if trial.problem_types[-1] is kind and n in cells]
        if own:
            html += as_html(cells[own].dropna(how="all").reset_index()) + "<br>"
    return html


def _stages(table: pd.DataFrame) -> str:
    rows = rankings.ranked_rows(table)
    rows = rows[rows.verified]
    if rows.empty:
        return ""
    parts = {
        f"{s} (%)": 100 * rows[f"{s}_seconds"] / rows.seconds for s in ("build", "compile", "solve")
    }
    parts["spread (%)"] = 100 * (rows.max_seconds - rows.min_seconds) / rows.seconds
    parts |= {"iterations": rows.iterations.astype(float), "memory (MB)": rows.peak_memory_mb}
    keys = [pd.Categorical(rows.formulation, list(TRIALS)), rows.solver]
    medians = pd.DataFrame(parts).groupby(keys, observed=True).median().round()
    return _paragraph(
        "Medians over each solver's verified runs: the shares of building the model, of cvxpy's "
        "compilation and of the solver, and the range of the repeats as a share of their median. "
        "Memory is the worker's peak, with its libraries."
    ) + _folded("Table", medians.rename_axis(["formulation", "solver"]).reset_index())


def _auto(table: pd.DataFrame) -> str:
    rows = rankings.fastest(table).dropna(subset=["auto_seconds", "seconds"])
    if rows.empty:
        return ""
    slow = rows[rows.auto_ratio > _AUTO_FACTOR]
    text = (
        f"Where another solver is verified, auto is verified and within {_AUTO_FACTOR} times the "
        f"fastest one's time in {len(rows) - len(slow)} of {len(rows)} cases."
    )
    if slow.empty:
        return _paragraph(text)
    shown = slow.assign(auto_seconds=slow.auto_seconds.map(cell).replace("inf", "not verified"))
    titles = {"solver": "fastest", "auto": "auto ran", "auto_seconds": "auto's seconds"}
    shown = shown.replace({"auto_ratio": {np.inf: np.nan}}).rename(columns={"auto_ratio": "ratio"})
    return _paragraph(f"{text} These are the others.") + as_html(shown.rename(columns=titles))


def _false_claims(table: pd.DataFrame) -> str:
    rows = rankings.false_claims(table)
    if rows.empty:
        return _paragraph("None: every claim of optimality was verified.")
    text = (
        "The solver claimed an optimum, and the check did not confirm it. That is to be expected "
        "of a solver that was asked for a looser tolerance than the check's."
    )
    if (rows.formulation == "labeling").any():
        text += " A labeling may be optimal and still lack another method's bound to confirm it."
    return _paragraph(text) + as_html(rows[[*RUN_COLUMNS, "reason"]])


def _failures(table: pd.DataFrame) -> str:
    rows = table[~table.claimed & ~table.verified]
    groups = rows.groupby("status")
    return "".join(
        _folded(f"{status}: {len(own)}", own[[*RUN_COLUMNS, "reason"]]) for status, own in groups
    )


def _folded(title: str, table: pd.DataFrame) -> str:
    return f"<details><summary>{escape(title)}</summary>{as_html(table)}</details>\n"


def _method(folder: Folder) -> str:
    record, settings = folder.record, folder.record["settings"]
    seeds = sorted({each["seed"] for each in settings["instances"]} - {None})
    facts = {
        "tolerances": ", ".join(f"{each:g}" for each in settings["tolerances"]),
        "limits": f"{settings['time_limit']:g} s and {settings['memory_limit_mb']:g} MB a solve",
        "repeats": f"at most {settings['repeats']}, after a warm-up",
        "seeds": ", ".join(map(str, seeds)) or "none",
        **{name.replace("_gb", " (GB)"): str(value) for name, value in record["hardware"].items()},
        "versions": ", ".join(f"{name} {number}" for name, number in record["versions"].items()),
    }
    if loads := [row["load"] for row in folder.rows.values()]:
        facts["load average"] = f"median {np.median(loads):.1f}, highest {max(loads):.1f}"
    for solver in settings["solvers"]:
        own = {key: solver[key] for key in ("method", "tolerance", "options") if solver[key]}
        if own != {"method": solver["name"]}:
            facts[f"solver {solver['name']}"] = ", ".join(f"{k}: {v}" for k, v in own.items())
    return _paragraph(
        "Each run has a process of its own, and runs follow one another. Times are medians of "
        "wall-clock time, with building and compiling the model."
    ) + as_html(pd.DataFrame(facts.items(), columns=["setting", "value"]))
