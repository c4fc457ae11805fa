"""`qpmaxsum compare`: a solver study."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from qpmaxsum.cli.common import connected, scheduler_option

suite_option = click.option(
    "--suite",
    type=click.Choice(["quick", "full", "large"], case_sensitive=False),
    help="A study of the package's own. They run for about 2, 7 and 25 minutes.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), help="Of the suite's instances.  [default: 0]"
)


def chosen_study(study_file: Path | None, suite: str | None, seed: int | None) -> Any:
    if (study_file is None) == (suite is None):
        raise click.UsageError("give either a study file or --suite quick|full|large")
    if study_file is not None and seed is not None:
        raise click.UsageError("--seed goes with --suite; a study file has the key 'seed'")
    from qpmaxsum.study import Study

    return Study.from_toml(study_file) if study_file else Study.suite(str(suite), seed or 0)


@click.command()
@click.argument(
    "study_file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@suite_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the results. A study that was stopped resumes there.",
)
@click.option(
    "--solver",
    "solvers",
    multiple=True,
    help="Run only this solver, or your module:function. Repeatable.",
)
@click.option(
    "--formulation", "formulations", multiple=True, help="Run only this formulation. Repeatable."
)
@click.option("--time-limit", type=float, help="Seconds for each solve.")
@click.option(
    "--rank-by",
    type=click.Choice(["total", "solver", "cpu"], case_sensitive=False),
    help="The time to rank by. It may change after the runs.  [default: total]",
)
@click.option(
    "--column", "columns", multiple=True, help="A column for tables/runs.tex. Repeatable."
)
@seed_option
@scheduler_option
def compare(
    study_file: Path | None,
    suite: str | None,
    out: Path,
    seed: int | None,
    scheduler: str | None,
    **overrides: Any,
) -> None:
    """Compare solvers and formulations, and check every answer against the problem's data.

    The study is a --suite, or a STUDY_FILE in TOML. The folder gets results.csv, report.html,
    LaTeX tables and figures.

    Example: qpmaxsum compare --suite quick --out study
    """
    study = chosen_study(study_file, suite, seed)
    if overrides["solvers"]:
        own = {each.name.casefold(): each for each in study._solvers}
        overrides["solvers"] = [own.get(name.casefold(), name) for name in overrides["solvers"]]
    study = replace(
        study, **{k: value for k, value in overrides.items() if value not in (None, ())}
    )
    try:
        with connected(scheduler) as client:
            results = study.run(out, client=client)
    except KeyboardInterrupt:
        click.echo(f"\nThe finished runs are in {out}. The same command resumes.", err=True)
        raise SystemExit(130) from None
    table, summary = results.table, results.summary()
    shown = summary.drop(columns=["success_rate", "shift", "ranked_by"])
    listing = shown.to_string(index=False, float_format="{:.3g}".format, na_rep="")
    click.echo(f"\nRanked by {results.rank_by} time:\n{listing}\n" if len(shown) else "")
    click.echo(
        f"Verified runs: {table.verified.sum()} of {len(table)}. "
        f"False claims of optimality: {len(results.false_claims())}.\n"
        f"Saved {out / 'report.html'} and {out / 'results.csv'}"
    )
