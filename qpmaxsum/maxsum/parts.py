"""A part of a problem: some of its nodes, with some of their labels."""

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray, IntArray, offsets, owners, segments
from qpmaxsum._compiled import compiled
from qpmaxsum.maxsum.factors import Factors


class Part:
    """The `inside` nodes with their `allowed` labels, while the others keep `labels`.

    With `potentials`, the other nodes may take any allowed label, in each factor on its own and at
    the price of its potential. That relaxes the problem, if `labels` are maximal outside.

    Attributes:
        factors: The part as a problem of its own.
        offset: What the qualities outside add to its values.
    """

    def __init__(
        self,
        whole: Factors,
        inside: BoolArray,
        allowed: BoolArray,
        labels: IntArray,
        potentials: FloatArray | None = None,
    ) -> None:
        self._whole, self._labels, self._nodes = whole, labels, np.flatnonzero(inside)
        is_touched = whole.touching(inside)
        self._touched = np.flatnonzero(is_touched)
        self.offset = float(whole.terms(labels)[~np.append(inside, is_touched)].sum())

        counts = whole.counts[self._nodes]
        own = segments(whole.label_start, self._nodes)
        self._kept = own[allowed[own]]
        counts = np.add.reduceat(allowed[own], offsets(counts)[:-1], dtype=np.int64)
        slots = segments(whole.scope_start, self._touched)
        is_inside = inside[whole.scopes[slots]]
        starts = offsets(whole.arities[self._touched])[:-1]
        arities, slots = np.add.reduceat(is_inside, starts, dtype=np.int64), slots[is_inside]
        scopes = np.searchsorted(self._nodes, whole.scopes[slots])
        cut = Factors.listed(counts, whole.unary[self._kept], arities, scopes, np.empty(0))
        self._cut = cut = cut._replace(tables=np.full(cut.sizes.sum(), -np.inf))
        prices = np.empty(0) if potentials is None else potentials
        room = np.empty((2, whole.sizes[self._touched].max(initial=0)), dtype=np.int64)
        choices = inside, allowed, labels, prices
        _cut(
            whole, self._touched, *choices, room, np.empty(room.shape[1]), cut.table_at, cut.tables
        )

        # A factor with one node inside joins that node's qualities.
        is_alone, stays = arities == 1, np.repeat(arities > 1, arities)
        places = segments(cut.label_start, scopes[~stays])
        unary = cut.unary + np.bincount(
            places, cut.own_tables(np.flatnonzero(is_alone)), len(cut.unary)
        )
        tables = cut.own_tables(np.flatnonzero(~is_alone))
        self.factors = Factors.listed(counts, unary, arities[~is_alone], scopes[stays], tables)
        self._slots = slots[stays]

    def own_labels(self, labels: IntArray) -> IntArray:
        """A labeling of the whole, as one of the part. A label that is gone becomes a near one."""
        start = self.factors.label_start
        places = np.searchsorted(self._kept, (self._whole.label_start[:-1] + labels)[self._nodes])
        return np.minimum(places, start[1:] - 1) - start[:-1]

    def whole_labels(self, labels: IntArray) -> IntArray:
        whole, places = self._labels.copy(), self._kept[self.factors.label_start[:-1] + labels]
        whole[self._nodes] = places - self._whole.label_start[self._nodes]
        return whole

    def own_potentials(self, potentials: FloatArray) -> FloatArray:
        whole, factors = self._whole, self.factors
        shifts = whole.potential_start[self._slots] - whole.label_start[whole.scopes[self._slots]]
        labels = self._kept[segments(factors.label_start, factors.scopes)]
        return potentials[labels + shifts[owners(factors.potential_start)]]

    def overrated(self, labels: IntArray, tolerance: float) -> BoolArray:
        """The factors of the whole in which a labeling of the part relies on the relaxation."""
        whole, is_overrated = self._whole, np.zeros(len(self._whole.weights), dtype=bool)
        true = whole.terms(self.whole_labels(labels))[whole.n_nodes + self._touched]
        is_overrated[self._touched] = self._cut.terms(labels)[len(labels) :] > true + tolerance
        return is_overrated


@compiled
def _cut(
    whole: Factors,
    touched: IntArray,
    inside: BoolArray,
    allowed: BoolArray,
    labels: IntArray,
    potentials: FloatArray,
    places: IntArray,
    prices: FloatArray,
    table_at: IntArray,
    tables: FloatArray,
) -> None:
    """Maximise each touched factor over its nodes outside.

    `places` lists the open entries so far, in the factor's table and in the new one.
    """
    for index, factor in enumerate(touched):
        places[0, 0], places[1, 0], prices[0] = whole.table_at[factor], table_at[index], 0.0
        size, stride, new_stride = 1, 1, 1
        for slot in range(whole.scope_start[factor + 1] - 1, whole.scope_start[factor] - 1, -1):
            node = whole.scopes[slot]
            own = allowed[whole.label_start[node] : whole.label_start[node + 1]]
            is_relaxed, n_open = len(potentials) > 0 and not inside[node], 0
            for label in range(len(own)):
                n_open += own[label] if inside[node] or is_relaxed else label == labels[node]
            rank = n_open
            for label in range(len(own) - 1, -1, -1):
                if not (own[label] if inside[node] or is_relaxed else label == labels[node]):
                    continue
                rank, price = rank - 1, 0.0
                if is_relaxed:
                    at = whole.potential_start[slot]
                    price = potentials[at + label] - potentials[at + labels[node]]
                for entry in range(size):
                    new = rank * size + entry
                    places[0, new] = places[0, entry] + label * stride
                    places[1, new] = places[1, entry] + rank * new_stride * inside[node]
                    prices[new] = prices[entry] + price
            size, stride = size * n_open, stride * len(own)
            new_stride *= n_open if inside[node] else 1
        for entry in range(size):
            quality = whole.weights[factor] * whole.tables[places[0, entry]] + prices[entry]
            tables[places[1, entry]] = max(tables[places[1, entry]], quality)
