"""Generated data, which need no download."""

from qpmaxsum.datasets.landscapes import make_landscapes

__all__ = ["make_landscapes"]
