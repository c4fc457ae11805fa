"""From the name of an oracle, or a function, to the oracle."""

from typing import Any

from qpmaxsum._checks import check_choice
from qpmaxsum.oracles.auto import Auto
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.elimination import Elimination
from qpmaxsum.oracles.exhaustive import Exhaustive
from qpmaxsum.oracles.expansion import Expansion
from qpmaxsum.oracles.function import FunctionOracle
from qpmaxsum.oracles.lp import LP
from qpmaxsum.oracles.milp import MILP
from qpmaxsum.oracles.mincut import MinCut
from qpmaxsum.oracles.search import Search
from qpmaxsum.oracles.tree import Tree
from qpmaxsum.oracles.trws import TRWS

ORACLES: dict[str, type[Oracle]] = {
    oracle.name: oracle
    for oracle in (Auto, Exhaustive, Tree, MinCut, TRWS, LP, MILP, Search, Elimination, Expansion)
}


def oracle_class(oracle: Any) -> type[Oracle]:
    if callable(oracle):
        return FunctionOracle.of(oracle)
    check_choice("oracle", oracle, ORACLES)
    return ORACLES[oracle]
