"""`qpmaxsum solve` and `qpmaxsum export`: UAI models."""

import json
import math
from pathlib import Path

import click

from qpmaxsum.cli.common import INPUT, OUTPUT, check_output

_evidence = click.option("--evidence", type=INPUT, help="A file of observed values.")


@click.command()
@click.argument("model", type=INPUT)
@_evidence
@click.option(
    "--oracle",
    default="auto",
    show_default=True,
    metavar="NAME",
    help="auto, search, tree, mincut, exhaustive, elimination, trws, lp or milp.",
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


@click.command()
@click.argument("model", type=INPUT)
@click.option("-o", "--out", type=OUTPUT, required=True, help="The MPS file to write, or .mps.gz.")
@_evidence
@click.option("--integer", is_flag=True, help="Write the integer program, not its LP relaxation.")
@click.option(
    "--portable",
    is_flag=True,
    help="Write the form that CBC and GLPK read. It minimises, so its optimum is negated.",
)
def export(model: Path, out: Path, evidence: Path | None, integer: bool, portable: bool) -> None:
    """Write a UAI model's LP or integer program as MPS.

    Example: qpmaxsum export network.uai --integer --out network.mps
    """
    check_output(out, model, evidence)
    import qpmaxsum as qm
    from qpmaxsum._files import replacing

    formulate = qm.formulations.integer_program if integer else qm.formulations.lp_relaxation
    program = formulate(qm.read_uai(model, evidence))
    with replacing(out) as scratch:
        program.write_mps(scratch, portable=portable)
    click.echo(f"Saved {out}")
