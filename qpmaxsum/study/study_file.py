"""Reading a study from TOML."""

import tomllib
from pathlib import Path
from typing import Any

from qpmaxsum.io.uai import read_uai
from qpmaxsum.study.instances import Instance
from qpmaxsum.study.names import check_distinct, listed, spelled
from qpmaxsum.study.solvers import Solver
from qpmaxsum.study.suites import suite_settings

MAX_BYTES, MAX_INSTANCES = 1_000_000, 10_000
_STUDY_KEYS = (
    *("suite", "seed", "instances", "solvers", "formulations", "tolerances"),
    *("verify_tolerance", "repeats", "time_limit", "memory_limit_mb"),
)
_INSTANCE_KEYS = ("family", "sizes", "seeds", "formulations", "tolerances", "file")
_FILE_KEYS = ("file", "name", "family", "size", "formulations", "tolerances")
_SOLVER_KEYS = ("name", "method", "options", "tolerance", "formulations")


def read_settings(path: Path) -> dict[str, Any]:
    """`Study`'s arguments. A suite supplies defaults, and instances are added to its own."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"the file has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8, as TOML must be: save it as UTF-8") from None
    given = _table("", tomllib.loads(text), _STUDY_KEYS)
    seed = given.pop("seed", 0)
    if "suite" not in given and "instances" not in given:
        raise ValueError('a study needs [[instances]], or a suite such as suite = "quick"')
    settings = suite_settings(given.pop("suite"), seed) if "suite" in given else {"instances": []}
    if "instances" in given:
        for entry in listed("instances", given.pop("instances")):
            if isinstance(entry, dict) and "file" in map(str.casefold, entry):
                settings["instances"].append(_from_file(entry, path.parent))
            else:
                settings["instances"] += _generated(entry, seed, len(settings["instances"]))
    if "solvers" in given:
        given["solvers"] = [_solver(entry) for entry in listed("solvers", given["solvers"])]
    return settings | given


def _table(place: str, entry: Any, keys: tuple[str, ...], *required: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise ValueError(f"each entry{place} must be a table with {', '.join(required)}")
    names = [spelled(f"key{place}", key, keys) for key in entry]
    check_distinct(f"the table{place}", names)
    for key in required:
        if key not in names:
            raise ValueError(f"an entry{place} lacks the key {key!r}")
    return dict(zip(names, entry.values(), strict=True))


def _from_file(entry: Any, folder: Path) -> Instance:
    given = _table(" in instances", entry, _FILE_KEYS, "file")
    file = folder / str(given.pop("file"))
    return Instance(given.pop("name", file.stem), read_uai(file), **given)


def _generated(entry: Any, seed: int, count_before: int) -> list[Instance]:
    given = _table(" in instances", entry, _INSTANCE_KEYS, "family", "sizes")
    family, sizes = given.pop("family"), listed("sizes", given.pop("sizes"))
    seeds = listed("seeds", given.pop("seeds", seed))
    if (count := count_before + len(sizes) * len(seeds)) > MAX_INSTANCES:
        raise ValueError(f"the study has {count:,} instances, and the limit is {MAX_INSTANCES:,}")
    return [Instance.generated(family, size, each, **given) for size in sizes for each in seeds]


def _solver(entry: Any) -> Solver | str:
    if isinstance(entry, str):
        return entry
    return Solver(**_table(" in solvers", entry, _SOLVER_KEYS, "name"))
