"""`qpmaxsum solve`: UAI models."""

import json
import math
from pathlib import Path

import click

from qpmaxsum.cli.common import INPUT, OUTPUT, check_output, evidence_option


@click.command()
@click.argument("model", type=INPUT)
@evidence_option
@click.option(
    "--oracle",
    default="auto",
    show_default=True,
    metavar="NAME",
    help="auto, search, tree, mincut, exhaustive, elimination, trws, expansion, lp or milp.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0),
    metavar="S",
    help="Seconds to search before giving the best labeling and bound so far.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the answer as one JSON object.")
@click.option("--result", type=OUTPUT, help="Also save the labels in the competition's format.")
def solve(
    model: Path,
    evidence: Path | None,
    oracle: str,
    time_limit: float | None,
    as_json: bool,
    result: Path | None,
) -> None:
    """Find a UAI model's most probable values, with a bound.

    MODEL is a .uai or .LG file, which may be .gz or .xz. The value and its upper bound are
    natural logarithms.

    Example: qpmaxsum solve network.uai --evidence network.evid --time-limit 60
    """
    check_output(result, model, evidence)
    import qpmaxsum as qm
    from qpmaxsum.io.uai import write_result

    solution = qm.solve(qm.read_uai(model, evidence), oracle, time_limit)
    if math.isinf(solution.value):
        raise ValueError(
            f"oracle {oracle!r} found no labeling of non-zero probability, and no proof that there "
            "is none: try --oracle search, or a longer --time-limit"
        )
    if result is not None:
        write_result(solution.labels, result)
    labels = solution.labels.tolist()
    if as_json:
        bounds = {name: getattr(solution, name) for name in ("value", "upper_bound", "is_optimal")}
        click.echo(json.dumps({"labels": labels, **bounds}))
        return
    click.echo(f"value        {solution.value:.6f}")
    click.echo(f"upper bound  {solution.upper_bound:.6f}")
    click.echo(f"optimal      {'proved' if solution.is_optimal else 'not proved'}")
    click.echo(f"labels       {' '.join(map(str, labels))}")
