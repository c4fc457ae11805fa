"""What all oracles share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from qpmaxsum._arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    offsets,
    ranks,
    segment_maxima,
    segment_sums,
)
from qpmaxsum.maxsum.answers import Answers
from qpmaxsum.maxsum.consistency import strike_unsupported
from qpmaxsum.maxsum.graphs import Graphs, Incidence
from qpmaxsum.maxsum.polytope import heights


class Single(NamedTuple):
    """One problem of a batch, and where its answer goes."""

    graph: int
    nodes: slice
    problem: tuple[Graphs, FloatArray, FloatArray]


class Oracle(ABC):
    """A max-sum method bound to a batch of graphs, so that it can keep work between calls.

    `first_sample` is the number that errors give the batch's first graph, if it has one.

    Attributes:
        is_exact: Whether the labels are optimal wherever `fill` writes no bound. If not, a missing
            bound is the height.
        reads_mixtures: Whether `fill` takes graphs with a `mixture`. If not, `solve` writes each
            edge's table out.
        reads_weights: Whether `fill` takes graphs with an `edge_weight`. If not, it gets each
            edge's table written out.
        is_trusted: False for a user's method, whose bounds training checks against earlier rows.
        solves_relaxation: Whether its answer is a maximum over the local polytope.
        needs_supermodular_tables: Whether it takes no other tables.
        may_leave_gap: Whether its gap can stay open however much time it has.
    """

    name: ClassVar[str]
    is_exact: ClassVar[bool] = False
    reads_mixtures: ClassVar[bool] = False
    reads_weights: ClassVar[bool] = False
    is_trusted: ClassVar[bool] = True
    solves_relaxation: ClassVar[bool] = False
    needs_supermodular_tables: ClassVar[bool] = False
    may_leave_gap: ClassVar[bool] = False

    def __init__(self, graphs: Graphs, first_sample: int | None = None) -> None:
        self.graphs = graphs
        self.first_sample = first_sample

    @classmethod
    def for_training(cls, relaxed: bool) -> type["Oracle"]:
        """The class that separates rows, which asks about each graph many times."""
        return cls

    @property
    def is_always_exact(self) -> BoolArray:
        """Which graphs are solved exactly whatever their tables, if the method accepts them."""
        return np.full(self.graphs.n_graphs, not self.may_leave_gap)

    def accepts(self, tables: FloatArray) -> BoolArray:
        """Which graphs the method applies to."""
        return np.ones(self.graphs.n_graphs, dtype=bool)

    def objection(self, graph: int, tables: FloatArray) -> str:
        """Why the method does not apply to a graph that it does not accept."""
        return "it is not a problem for this method"

    def refusal(self, graph: int, reason: str) -> ValueError:
        subject = "" if self.first_sample is None else f" to sample {self.first_sample + graph}"
        return ValueError(f"oracle {self.name!r} does not apply{subject}: {reason}")

    @abstractmethod
    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        """Write the chosen graphs' labels, and any upper bounds that the method proves.

        The problems are arc consistent, and each node has an allowed label. The bounds start at ∞.
        The labels start as zeros, or as the caller's if `answers.has_start`.
        """

    def fill_bounded(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        """`fill`, after which only optimal labels are left without a bound."""
        if self.graphs.is_weighted and not self.reads_weights:
            graphs, tables = self.graphs.unweighted(tables, f"oracle {self.name!r}")
            plain = type(self)(graphs, self.first_sample)
            plain.fill_bounded(unary, tables, chosen, answers, deadline)
            return
        self.fill(unary, tables, chosen, answers, deadline)
        if not self.is_exact and (missing := chosen & ~(answers.upper_bounds < np.inf)).any():
            answers.upper_bounds[missing] = heights(self.graphs, unary, tables)[missing]

    def solve(
        self,
        unary: FloatArray,
        tables: FloatArray,
        deadline: float = np.inf,
        start: IntArray | None = None,
        tolerance: float = 0.0,
    ) -> Answers:
        """Answer every problem. A bound of −∞ proves that one has no allowed labeling.

        No answer is worse than the labels to `start` from. A gap within `tolerance` is good enough.

        Raises:
            ValueError: If the method does not apply to a graph.
            RuntimeError: If the method gives a bound below the value of its own labeling.
        """
        if self.graphs.mixture is not None and not self.reads_mixtures:
            where = "" if self.first_sample is None else f" on sample {self.first_sample}"
            tables = self.graphs.written_out(tables, f"oracle {self.name!r}{where}")
            return self._unmixed.solve(unary, tables, deadline, start, tolerance)
        graphs, accepted = self.graphs, self.accepts(tables)
        if not accepted.all():
            graph = int(accepted.argmin())
            raise self.refusal(graph, self.objection(graph, tables))
        alive = np.ones(graphs.n_graphs, dtype=bool)
        if min(unary.min(), tables.min(initial=0)) == -np.inf:
            unary = strike_unsupported(graphs, unary, tables)
            best_labels = segment_maxima(unary, graphs.label_start)
            alive = segment_sums(best_labels, graphs.node_start) > -np.inf
        answers = Answers(
            labels=np.zeros(graphs.n_nodes, dtype=np.int64) if start is None else start.copy(),
            values=np.empty(graphs.n_graphs),
            upper_bounds=np.where(alive, np.inf, -np.inf),
            has_start=start is not None,
            tolerance=tolerance,
        )
        if alive.any():
            self.fill_bounded(unary, tables, alive, answers, deadline)
        if start is not None:
            answers.keep_better(graphs, unary, tables, start)
        answers.settle(graphs, unary, tables, source=type(self).__name__)
        return answers

    def singly(self, unary: FloatArray, tables: FloatArray, chosen: BoolArray) -> Iterator[Single]:
        """The chosen problems one by one, each with only the tables that it uses.

        They keep any edge weights.
        """
        graphs = self.graphs
        uses = np.bincount(graphs.edge_table, minlength=len(graphs.table_width))
        if graphs.n_graphs == 1 and chosen[0] and uses.all():
            # A copy of a large image's edges would take time and memory.
            yield Single(0, slice(0, graphs.n_nodes), (graphs, unary, tables))
            return
        for graph in np.flatnonzero(chosen).tolist():
            first, stop = graphs.node_start[graph : graph + 2]
            own = graphs.single(graph)
            used, edge_table = np.unique(own.edge_table, return_inverse=True)
            sizes = np.diff(own.table_start)[used]
            start = offsets(sizes)
            entries = np.repeat(own.table_start[used], sizes) + ranks(start)
            own = own._replace(
                edge_table=edge_table, table_start=start, table_width=own.table_width[used]
            )
            labels = slice(graphs.label_start[first], graphs.label_start[stop])
            yield Single(graph, slice(first, stop), (own, unary[labels], tables[entries]))

    @cached_property
    def _unmixed(self) -> "Oracle":
        return type(self)(self.graphs.unmixed, self.first_sample)

    @cached_property
    def incidence(self) -> Incidence:
        return Incidence.of(self.graphs)

    @cached_property
    def most_labels(self) -> int:
        return int(self.graphs.label_counts.max())
