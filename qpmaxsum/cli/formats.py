"""Which kind of file a command has before it."""

from pathlib import Path
from typing import Any

from qpmaxsum._files import HEAD_BYTES, format_suffix, is_compressed, refuse_packed
from qpmaxsum.cli import on_conll, on_images, on_tables
from qpmaxsum.cli.job import Format, Options
from qpmaxsum.io import ImageRecipe, TableRecipe, WordRecipe
from qpmaxsum.io.images import SUFFIXES

_BY_NAME: dict[str, Format] = {"images": on_images, "conll": on_conll, "table": on_tables}
_BY_RECIPE = {ImageRecipe: "images", WordRecipe: "conll", TableRecipe: "table"}
_BY_SUFFIX = {
    **dict.fromkeys(SUFFIXES, "images"),
    **dict.fromkeys((".conll", ".conllu", ".conllx", ".iob", ".iob2", ".bio"), "conll"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
}


def format_of(data: Path, name: str | None, options: Options) -> Format:
    name = name or ("images" if options["masks"] else _guess(data))
    if name is None:
        if not is_compressed(data):
            with data.open("rb") as file:
                refuse_packed(data, file.read(HEAD_BYTES))
        raise ValueError(
            f"the name of {data} does not tell what it holds: "
            "pass --format table for CSV or TSV, or --format conll"
        )
    return _BY_NAME[name]


def format_of_model(estimator: Any, data: Path) -> Format:
    name, guess = _BY_RECIPE[type(estimator.recipe_)], _guess(data)
    if guess is not None and (name == "images") != (guess == "images"):
        raise ValueError(f"the model reads the format {name!r}, and {data} is something else")
    return _BY_NAME[name]


def _guess(data: Path) -> str | None:
    return "images" if data.is_dir() else _BY_SUFFIX.get(format_suffix(data))
