"""Margin rows z = Ψ(x, y*) − Ψ(x, y), b = L(y*, y), for Problems 4 and 5 [21, 23]."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import Array, FloatArray, IntArray, segment_maxima, segment_sums
from qpmaxsum.constraints.family import Separation
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.constraints.working_set import MARGIN
from qpmaxsum.maxsum import polytope
from qpmaxsum.maxsum.answers import Answers, Decoder
from qpmaxsum.model.dataset import Batch
from qpmaxsum.model.features import Ragged
from qpmaxsum.model.parametrisation import Weights

MAX_ENUMERATED = 10_000


class Margin:
    """One row for each labeling or, if `relaxed`, for each point of the local polytope."""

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
        self.loss = cost[truth].ravel()
        self.true_labels = graphs.label_start[:-1] + truth
        self.true_pairs = graphs.table_entries(truth)
        self._sample_start = graphs.label_start[graphs.node_start]
        # A row's unary part has at most `n_unary` entries, however many nodes are wrong.
        entries = batch.features.size * batch.parametrisation.nodes_per_row / graphs.n_graphs
        model = batch.parametrisation
        is_short = entries <= 2 * model.n_unary and not model.unary_groups
        self._is_factored = always_factored or is_short

    def slacks_at_zero(self) -> FloatArray:
        graphs = self.batch.graphs
        return segment_sums(segment_maxima(self.loss, graphs.label_start), graphs.node_start)

    def separate(self, weights: Weights, deadline: float) -> Separation:
        """Loss-augmented classification [34]. Slacks come from the oracle's upper bounds."""
        graphs = self.batch.graphs
        unary, tables = self.batch.qualities(weights)
        true_quality = segment_sums(unary[self.true_labels], graphs.node_start)
        true_quality += segment_sums(tables[self.true_pairs], graphs.edge_start)
        answers = self.oracle.solve(self._augmented(unary), tables, deadline)
        slacks = np.maximum(answers.upper_bounds - true_quality, 0)
        return Separation(self._answer_rows(answers), slacks)

    def enumerate(self) -> Rows:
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
        used_labels, used_pairs = graphs.label_start[:-1] + labels, graphs.table_entries(labels)
        return self._rows(
            _swaps(self.true_labels, used_labels, graphs.node_start),
            _swaps(self.true_pairs, used_pairs, graphs.edge_start),
        )

    def prices(self, C: FloatArray) -> FloatArray:
        """Each example's C, for each entry of θ."""
        graphs = self.batch.graphs
        by_factor = C[self.batch.samples][polytope.factor_graphs(graphs)]
        return np.repeat(by_factor, np.diff(polytope.factor_start(graphs)))

    def _augmented(self, unary: FloatArray) -> FloatArray:
        return unary + self.loss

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
        entries = polytope.pair_entries(graphs)[pairs]
        return self._rows(
            Ragged(label_start, labels.astype(np.uint32), difference[labels]),
            Ragged(pair_start, entries.astype(np.uint32), difference[n_unary + pairs]),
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
            MARGIN,
            z=batch.fold(None if self._is_factored else unary, tables),
            b=-segment_sums(unary.value * self.loss[unary.column], unary.start),
            example=np.arange(batch.samples.start, batch.samples.stop),
        )
        factored = local.to_csr(width) if self._is_factored else sparse.csr_array((len(rows), 0))
        return replace(rows, factored=factored, rival=rival.to_csr(width))


def _swaps(true: IntArray, used: IntArray, start: Array) -> Ragged:
    """+1 on the true entry and −1 on the used one, for each factor where they differ."""
    differing = np.flatnonzero(true != used)
    columns, signs = np.empty((len(differing), 2), dtype=np.uint32), np.ones((len(differing), 2))
    columns[:, 0], columns[:, 1], signs[:, 1] = true[differing], used[differing], -1
    return Ragged(2 * np.searchsorted(differing, start), columns.ravel(), signs.ravel())
