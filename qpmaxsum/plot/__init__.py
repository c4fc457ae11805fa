"""Pictures. Each function draws on the axes given, or on new ones, and returns them."""

from qpmaxsum.plot.images import labeling
from qpmaxsum.plot.rounds import bounds

__all__ = ["bounds", "labeling"]
