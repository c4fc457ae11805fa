"""Multipliers and what they mean, as pandas tables in your own labels."""

from qpmaxsum.duals.conditions import kkt
from qpmaxsum.duals.lp import fractional_nodes, nodes, pairs, potentials
from qpmaxsum.duals.path import RegularisationPath, regularisation_path
from qpmaxsum.duals.rebuilding import weights
from qpmaxsum.duals.rows import active_rows, multipliers, supermodularity, support

__all__ = [
    "RegularisationPath",
    "active_rows",
    "fractional_nodes",
    "kkt",
    "multipliers",
    "nodes",
    "pairs",
    "potentials",
    "regularisation_path",
    "supermodularity",
    "support",
    "weights",
]
