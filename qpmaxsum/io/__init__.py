"""Users' files: images and masks, tagged corpora and tables. A recipe turns each into samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qpmaxsum.io.checkpoints import fit_with_checkpoint
    from qpmaxsum.io.conll import read_conll
    from qpmaxsum.io.image_recipe import ImageRecipe
    from qpmaxsum.io.images import read_image
    from qpmaxsum.io.masks import read_mask
    from qpmaxsum.io.table_recipe import TableRecipe
    from qpmaxsum.io.tables import read_table
    from qpmaxsum.io.word_recipe import WordRecipe

__all__ = [
    "ImageRecipe",
    "TableRecipe",
    "WordRecipe",
    "fit_with_checkpoint",
    "read_conll",
    "read_image",
    "read_mask",
    "read_table",
]

# Names load on first use, so that reading a UAI model does not import scikit-learn.
_HOMES = {
    "ImageRecipe": "image_recipe",
    "TableRecipe": "table_recipe",
    "WordRecipe": "word_recipe",
    "fit_with_checkpoint": "checkpoints",
    "read_conll": "conll",
    "read_image": "images",
    "read_mask": "masks",
    "read_table": "tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
