"""Multipliers and what they mean, as pandas tables in your own labels."""

from qpmaxsum.duals.by_node import node_multipliers
from qpmaxsum.duals.conditions import kkt
from qpmaxsum.duals.leaving_out import influence
from qpmaxsum.duals.lp import fractional_nodes, nodes, pairs, potentials
from qpmaxsum.duals.path import RegularisationPath, regularisation_path
from qpmaxsum.duals.polishing import polish
from qpmaxsum.duals.rebuilding import weights
from qpmaxsum.duals.rows import active_rows, multipliers, supermodularity, support

__all__ = [
    "RegularisationPath",
    "active_rows",
    "fractional_nodes",
    "influence",
    "kkt",
    "multipliers",
    "node_multipliers",
    "nodes",
    "pairs",
    "polish",
    "potentials",
    "regularisation_path",
    "supermodularity",
    "support",
    "weights",
]
