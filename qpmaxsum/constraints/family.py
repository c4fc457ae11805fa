"""What the driver asks of a family of constraints."""

from dataclasses import dataclass
from typing import Protocol

from qpmaxsum._arrays import FloatArray
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.model.parametrisation import Weights


@dataclass(frozen=True)
class Separation:
    """Violated rows, sorted by example, and slacks that satisfy every row of the family."""

    rows: Rows
    slacks: FloatArray


class SoftFamily(Protocol):
    """The rows I_j of a batch of examples, which are too many to write down."""

    def slacks_at_zero(self) -> FloatArray:
        """Each example's slack at w = 0."""

    def separate(self, weights: Weights, deadline: float) -> Separation: ...

    def enumerate(self) -> Rows:
        """Every row. For tiny cases only."""


class HardFamily(Protocol):
    """The rows I_0, which are always kept."""

    def initial(self) -> Rows: ...

    def repair(self, weights: FloatArray) -> FloatArray:
        """Nearby weights that satisfy the rows exactly. Solvers meet them only to a tolerance."""
