"""What the commands on users' files share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from qpmaxsum._scratch import remove_abandoned

Item = TypeVar("Item")

_SECONDS_TO_CONNECT = 10

FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)

_MASK_OPTIONS = (
    click.option(
        "--masks", type=FILE_OR_FOLDER, help="Images: the folder of masks, named like the images."
    ),
    click.option(
        "--mask-suffix", metavar="TEXT", help="Images: the masks' suffix, if an image has several."
    ),
    click.option(
        "--skip-unmasked",
        is_flag=True,
        default=None,
        help="Images: pass over those without a mask.",
    ),
)
scores_option = click.option(
    "--scores",
    type=FILE_OR_FOLDER,
    help="Images: a folder of another model's scores, as (H, W, labels) .npy files.",
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Text files: such as cp1252 or utf-16.  [default: utf-8]"
)
edges_option = click.option(
    "--edges", type=INPUT, help="Tables: a table of edges, with the columns source and target."
)
evidence_option = click.option("--evidence", type=INPUT, help="UAI: a file of observed values.")
decimal_option = click.option(
    "--decimal", type=click.Choice([".", ","]), help="Tables: the decimal mark, if it is unclear."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the dask cluster with this scheduler."
)


def masks_option(command: Any) -> Any:
    for option in reversed(_MASK_OPTIONS):
        command = option(command)
    return command


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    from qpmaxsum.cluster.calls import require_dask

    try:
        require_dask()
        from distributed import Client

        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ImportError as error:
        raise ValueError(str(error)) from None
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a scheduler at {address}: {error}") from None
    with client:
        yield client


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or would cost an input.

    Scratch files that a killed run left beside the output are removed.
    """
    if path is None:
        return
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path if path.is_dir() else path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
    if any(other is not None and path.resolve() == other.resolve() for other in inputs):
        raise ValueError(f"cannot write {path}: the command also uses it for something else")
    remove_abandoned(path if path.is_dir() else path.resolve().parent)


def progress(items: Sequence[Item], unit: str) -> Iterable[Item]:
    """A bar on standard error, if that is a terminal and the work takes a while."""
    from tqdm import tqdm

    return tqdm(items, unit=f" {unit}", disable=None, delay=1, leave=False)


def load_model(path: Path) -> Any:
    import qpmaxsum as qm

    estimator = qm.load(path)
    if not hasattr(estimator, "recipe_"):
        raise ValueError(
            f"{path} has no feature recipe, so it cannot read files: "
            "use it from Python, or train with qpmaxsum fit"
        )
    return estimator
