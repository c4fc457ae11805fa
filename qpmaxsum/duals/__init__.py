"""Multipliers and what they mean, as pandas tables in your own labels."""

from qpmaxsum.duals.by_node import node_multipliers
from qpmaxsum.duals.comparison import Comparison, compare
from qpmaxsum.duals.conditions import kkt
from qpmaxsum.duals.conflicts import conflict
from qpmaxsum.duals.leaving_out import influence
from qpmaxsum.duals.lp import fractional_nodes, nodes, pairs, potentials
from qpmaxsum.duals.parametric import value_function
from qpmaxsum.duals.path import RegularisationPath, regularisation_path
from qpmaxsum.duals.polishing import polish
from qpmaxsum.duals.ranges import ranging
from qpmaxsum.duals.rebuilding import weights
from qpmaxsum.duals.rows import active_rows, multipliers, supermodularity, support

__all__ = [
    "Comparison",
    "RegularisationPath",
    "active_rows",
    "compare",
    "conflict",
    "fractional_nodes",
    "influence",
    "kkt",
    "multipliers",
    "node_multipliers",
    "nodes",
    "pairs",
    "polish",
    "potentials",
    "ranging",
    "regularisation_path",
    "supermodularity",
    "support",
    "value_function",
    "weights",
]
