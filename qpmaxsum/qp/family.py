"""Families of rows: what a learning problem is made of, and what users add to it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import FloatArray
from qpmaxsum.qp.rows import Rows
from qpmaxsum.qp.space import RowSpace


class Budget(NamedTuple):
    """How soon and how exactly the driver needs an answer. A family may ignore both.

    Attributes:
        deadline: When to raise TimeoutError, on the package's own clock.
        tolerance: By how much a slack may exceed the violation of its example's returned row.
    """

    deadline: float = np.inf
    tolerance: float = 0.0


@dataclass(frozen=True)
class Separation:
    """What a soft family found at some weights.

    Attributes:
        rows: Violated rows. An example may have none, one or several.
        slacks: For each example, a number that no row of the family violates by more. If it is
            None, the rows' own violations count in an exact family, and ∞ in any other.
    """

    rows: Rows
    slacks: ArrayLike | None = None


class Family:
    """Rows that belong together.

    Attributes:
        name: What the dual tables call it. By default it is the class's name.
        constraint: The constraint of `svm_primal` that holds its rows. By default it is `name`.
            None puts them in "hard" or "margin".
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def constraint(self) -> str | None:
        return self.name


class HardFamily(Family):
    """Rows ⟨w, z⟩ ≥ b without a slack. Define `rows`, or `separate` if they are too many to list.

    The driver asks the oracles only at weights that satisfy them, so the upper bound stays true.
    """

    def rows(self) -> Rows | None:
        """The rows that every working set keeps."""
        return None

    def separate(self, weights: FloatArray) -> Rows | None:
        """Further rows, of which the weights violate one if they violate any in the family."""
        return None

    def repair(self, weights: FloatArray) -> FloatArray:
        """Nearby weights that satisfy the rows. If they do not, a QP solver projects them."""
        return weights


class SoftFamily(Family, ABC):
    """Rows ⟨w, z⟩ ≥ b − ξ_j that belong to examples, and are found on demand by `separate`.

    Attributes:
        is_exact: Whether `separate` always returns each example's most violated row.
        is_costly: Whether `separate` costs so much that an exact master pays, by saving rounds.
        has_many_rows: Whether a round may bring thousands of rows for one example.
        patience: For how many rounds an idle row is worth keeping.
        n_calls: How many calls of an oracle `separate` makes, if not one for each example.
        is_trusted: Whether the driver may skip its checks of the rows and the slacks.
        space: The features that its factored rows refer to, if it has any.
    """

    is_exact = False
    is_costly = False
    has_many_rows = False
    patience = 0
    n_calls: int | None = None
    is_trusted = False
    space: RowSpace | None = None

    @abstractmethod
    def separate(self, weights: FloatArray, budget: Budget) -> Rows | Separation:
        """The most violated rows at these weights. Returning `Rows` leaves the slacks None."""

    def all_rows(self) -> Rows:
        """Every row, for tiny cases."""
        raise ValueError(f"the family {self.name!r} cannot list all of its rows")

    def slacks_at_zero(self) -> FloatArray | None:
        """Each example's slack at w = 0, if that is known without a call of `separate`."""
        return None

    def for_mean(self, shares: FloatArray) -> "tuple[SoftFamily, FloatArray]":
        """A family from whose rows the 1-slack QP takes a mean, and the shares of that mean."""
        return self, shares
