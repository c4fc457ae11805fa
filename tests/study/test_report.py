"""The outputs, with names that each format could mistake for its own syntax."""

import csv
import os
import re
import shutil
import subprocess
from html import escape, unescape
from xml.etree import ElementTree

import pytest

from qpmaxsum.study import Instance, Solver, Study

MARKUP, FORMULA, LATEX = "<b id=bold>a&b</b>", "=1+1", r"_50% \bad{$x$}"
# Run in the page once it has loaded, to tell what the browser made of it.
PROBE = """<script>addEventListener("load", () => { document.title = [
  [...document.images].filter(image => image.naturalWidth > 100).length,
  performance.getEntriesByType("resource").length,
  document.querySelectorAll("#bold").length,
  [...document.querySelectorAll("#false-claims-of-optimality td:nth-child(3)")]
    .map(cell => cell.innerText),
].join("|") })</script>"""


@pytest.fixture(scope="module")
def folder(run_bare, tmp_path_factory):
    instances = [
        Instance(f"@{size}", Instance.generated("dense", size).problem, family=LATEX, size=size)
        for size in (3, 5)
    ]
    solvers = [
        Solver(FORMULA, "HIGHS"),
        Solver(LATEX, "CLARABEL"),
        # It is asked for 1e-6, and its options undo that.
        Solver(MARKUP, "OSQP", options={"polishing": False, "eps_abs": 0.1, "eps_rel": 0.1}),
    ]
    path = tmp_path_factory.mktemp("report")
    run_bare(Study(instances, solvers, formulations="relaxation", repeats=1), path).write_report()
    return path


def test_names_stay_text_in_the_tables_and_the_figures(folder):
    with (folder / "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["solver"] for row in rows[:3]] == ["'=1+1", LATEX, MARKUP]
    assert [row["verified"] for row in rows[:3]] == ["True", "True", "False"]
    assert rows[0]["instance"] == "'@3"
    assert r"\_50\% \textbackslash{}bad\{\$x\$\}" in (folder / "table.tex").read_text()
    page = (folder / "report.html").read_text("utf-8")
    assert escape(MARKUP) in page
    assert not re.search(r"""(src|href)="(?!data:|#)""", page)
    pictures = list((folder / "figures").glob("*.svg"))
    assert len(pictures) == len(list((folder / "figures").glob("*.pdf"))) == 3
    for picture in pictures:
        assert {FORMULA, LATEX} < set(ElementTree.parse(picture).getroot().itertext())


def test_a_browser_shows_the_report_without_a_network(folder, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("neither chromium nor google-chrome is on the PATH")
    # Alone in its folder, so that it cannot lean on the other files.
    page = tmp_path / "report.html"
    page.write_text((folder / "report.html").read_text("utf-8") + PROBE, "utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [browser, *flags, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    title = unescape(re.search("<title>(.*?)</title>", shown)[1])
    assert title == f"3|0|0|{MARKUP},{MARKUP}"


def test_a_study_with_no_verified_run_still_has_a_report(run_bare):
    results = run_bare(Study([Instance.generated("dense", 3)], Solver("x", lambda *_: 1 / 0)))
    assert "ZeroDivisionError" in results.write_report().read_text("utf-8")
    assert results.summary().success_rate.tolist() == [0, 0]
