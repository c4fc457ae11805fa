"""Pictures. Each function draws on the axes given, or on new ones, and returns them."""

from qpmaxsum.plot.explorer.view import explore
from qpmaxsum.plot.images import labeling, marginals, rivals
from qpmaxsum.plot.nodes import node_multipliers
from qpmaxsum.plot.problems import problem, transformation
from qpmaxsum.plot.rounds import bounds, multipliers
from qpmaxsum.plot.sensitivity import value_function
from qpmaxsum.plot.tables import table

__all__ = [
    "bounds",
    "explore",
    "labeling",
    "marginals",
    "multipliers",
    "node_multipliers",
    "problem",
    "rivals",
    "table",
    "transformation",
    "value_function",
]
