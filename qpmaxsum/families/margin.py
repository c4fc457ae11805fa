"""Margin rows z = Ψ(x, y*) − Ψ(x, y), b = L(y*, y), for Problems 4 and 5 [21, 23]."""

import itertools
from dataclasses import replace
from functools import cached_property

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, segment_sums
from qpmaxsum._compiled import compiled
from qpmaxsum._ragged import Ragged, column_type
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import Answers, Decoder
from qpmaxsum.maxsum.graphs import Graphs
from qpmaxsum.model.dataset import Batch
from qpmaxsum.model.parametrisation import Weights
from qpmaxsum.qp.rows import Rows

MAX_ENUMERATED = 10_000


class Margin:
    """One row for each labeling or, if `relaxed`, for each point of the local polytope."""

    name, has_many_rows = "margin", False

    def __init__(
        self,
        batch: Batch,
        truth: IntArray,
        cost: FloatArray,
        oracle: Decoder,
        relaxed: bool,
        always_factored: bool = False,
    ) -> None:
        self.batch, self.truth, self.oracle, self.relaxed = batch, truth, oracle, relaxed
        graphs = batch.graphs
        self.loss, self._worst = cost.take(truth, axis=0).ravel(), cost.max(axis=1)
        self._sample_start = graphs.label_start[graphs.node_start]
        # A row's unary part has at most `n_unary` entries, however many nodes are wrong.
        entries = batch.features.size * batch.parametrisation.nodes_per_row / graphs.n_graphs
        model = batch.parametrisation
        is_short = entries <= 2 * model.n_unary and not model.unary_groups
        self._is_factored = always_factored or is_short

    @property
    def is_trusted(self) -> bool:
        return self.oracle.is_trusted

    @cached_property
    def true_labels(self) -> IntArray:
        """The truth's entries in `unary`."""
        return self.batch.graphs.label_start[:-1] + self.truth

    @cached_property
    def true_pairs(self) -> tuple[IntArray, FloatArray]:
        """The entries of `tables` that the truth's quality adds up, and the weight of each."""
        graphs = self.batch.graphs
        entries, mixture = graphs.table_entries(self.truth), graphs.mixture
        if mixture is None:
            return entries, np.ones(len(entries))
        places = np.repeat(entries % mixture.size, np.diff(mixture.start))
        return mixture.size * mixture.source.astype(np.int64) + places, mixture.weight

    def true_quality(self, unary: FloatArray, tables: FloatArray) -> float:
        """The sum over the examples of F(y*)."""
        entries, weights = self.true_pairs
        return float(unary[self.true_labels].sum() + tables[entries] @ weights)

    def slacks_at_zero(self) -> FloatArray:
        return segment_sums(self._worst[self.truth], self.batch.graphs.node_start)

    def separate(self, weights: Weights, deadline: float) -> tuple[Rows, FloatArray]:
        """Loss-augmented classification [34]. Slacks come from the oracle's upper bounds."""
        graphs = self.batch.graphs
        unary, tables = self.batch.qualities(weights)
        true_quality = graphs.qualities(unary, tables, self.truth)
        answers = self.oracle.solve(self._augmented(unary), tables, deadline)
        slacks = np.maximum(answers.upper_bounds - true_quality, 0)
        return self._answer_rows(answers), slacks

    def all_rows(self) -> Rows:
        graphs, n_labels = self.batch.graphs, self.batch.parametrisation.n_labels
        sizes = np.diff(graphs.node_start)
        if sizes.max() * np.log(n_labels) > np.log(MAX_ENUMERATED):
            raise ValueError(
                f"a sample has {n_labels}^{sizes.max()} labelings, "
                f"and at most {MAX_ENUMERATED:,} can be written out"
            )
        parts = []
        for number, labels in enumerate(itertools.product(range(n_labels), repeat=sizes.max())):
            rows = self.labeling_rows(np.concatenate([labels[-size:] for size in sizes]))
            parts.append(rows[np.flatnonzero((number < n_labels**sizes) & ~rows.is_zero)])
        return Rows.join(parts)

    def labeling_rows(self, labels: IntArray) -> Rows:
        """Each example's row for its part of `labels`."""
        graphs = self.batch.graphs
        unary = _room_for_swaps(graphs.node_start, graphs.label_start[-1])
        tables = _room_for_swaps(graphs.edge_start, graphs.table_start[-1])
        _swap(graphs.unmixed, self.truth, labels, unary, tables)
        return self._rows(unary.trimmed(), tables.trimmed())

    def prices(self, C: FloatArray) -> FloatArray:
        """Each example's C, for each entry of θ."""
        graphs = self.batch.graphs
        by_factor = C[self.batch.samples][polytope.factor_graphs(graphs)]
        return np.repeat(by_factor, np.diff(polytope.factor_start(graphs)))

    def _augmented(self, unary: FloatArray) -> FloatArray:
        return np.add(unary, self.loss, out=unary)

    def _answer_rows(self, answers: Answers) -> Rows:
        if not self.relaxed or answers.marginals is None:
            return self.labeling_rows(answers.labels)
        # A graph that needed no LP has only labels.
        whole = polytope.indicator(self.batch.graphs, answers.labels)
        return self.marginal_rows(np.where(np.isnan(answers.marginals), whole, answers.marginals))

    def marginal_rows(self, marginals: FloatArray) -> Rows:
        """Each example's row for its part of a point of the local polytope."""
        graphs, n_unary, difference = self.batch.graphs, len(self.loss), -marginals
        difference[polytope.chosen_entries(graphs, self.truth)] += 1
        labels, pairs = map(np.flatnonzero, np.split(difference, [n_unary]))
        label_start = np.searchsorted(labels, self._sample_start)
        pair_start = np.searchsorted(pairs, graphs.pair_start[graphs.edge_start])
        entries = polytope.pair_entries(graphs)[pairs].astype(column_type(graphs.table_start[-1]))
        return self._rows(
            Ragged(label_start, labels.astype(np.uint32), difference[labels]),
            Ragged(pair_start, entries, difference[n_unary + pairs]),
        )

    def _rows(self, unary: Ragged, tables: Ragged) -> Rows:
        """Rows from the truth's marginals minus the rival's, as coefficients of the qualities."""
        batch = self.batch
        first = np.repeat(self._sample_start[:-1], np.diff(unary.start))
        local = unary._replace(column=unary.column - first.astype(np.uint32))
        width = int(np.diff(self._sample_start).max())
        wrong = np.flatnonzero(unary.value < 0)
        rival = Ragged(
            np.searchsorted(wrong, unary.start), local.column[wrong], -unary.value[wrong]
        )
        rows = Rows.of(
            z=batch.fold(None if self._is_factored else unary, tables),
            b=-segment_sums(unary.value * self.loss[unary.column], unary.start),
            example=np.arange(batch.samples.start, batch.samples.stop),
        )
        factored = local.to_csr(width) if self._is_factored else rows.factored
        return replace(rows, factored=factored, rival=rival.to_csr(width))


def _room_for_swaps(factor_start: IntArray, width: int) -> Ragged:
    size = 2 * factor_start[-1]
    return Ragged(np.zeros_like(factor_start), np.empty(size, column_type(width)), np.empty(size))


@compiled
def _swap(graphs: Graphs, truth: IntArray, labels: IntArray, unary: Ragged, tables: Ragged) -> None:
    """+1 on the true entry and −1 on the used one, for each factor where they differ."""
    size = graphs.label_start[1]
    for graph in range(len(graphs.node_start) - 1):
        at = unary.start[graph]
        for node in range(graphs.node_start[graph], graphs.node_start[graph + 1]):
            at = _put(unary, at, node * size + truth[node], node * size + labels[node])
        unary.start[graph + 1], at = at, tables.start[graph]
        for edge in range(graphs.edge_start[graph], graphs.edge_start[graph + 1]):
            first, second = graphs.edges[edge, 0], graphs.edges[edge, 1]
            corner = graphs.edge_table[edge] * size * size
            true = corner + truth[first] * size + truth[second]
            at = _put(tables, at, true, corner + labels[first] * size + labels[second])
        tables.start[graph + 1] = at


@compiled
def _put(terms: Ragged, at: int, true: int, used: int) -> int:
    if true == used:
        return at
    terms.column[at], terms.column[at + 1] = true, used
    terms.value[at], terms.value[at + 1] = 1.0, -1.0
    return at + 2
