"""Variable elimination, which is exact on forests and on small or narrow graphs."""

import heapq
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum.maxsum.graphs import Graphs

# How many entries the buckets' tables may have beyond the problem's own. A forest needs none.
MAX_EXTRA_ENTRIES = 2**26
# How many they may have in all, in exact arithmetic.
MAX_EXACT_ENTRIES = 2**21
# Enough digits for any sum of floats.
EXACT = Context(prec=1500)


class Factor(NamedTuple):
    """A table with an axis for each node of `scope`, which lists them in elimination order."""

    scope: tuple[int, ...]
    table: FloatArray


@dataclass
class Bucket:
    """The factors whose first node is `scope[0]`. `children` sent the last of them."""

    scope: tuple[int, ...]
    factors: list[Factor]
    children: list[int]

    def total(self) -> FloatArray:
        """The sum of the factors, with an axis for each node of `scope`."""
        total = np.zeros((), dtype=self.factors[0].table.dtype)
        for scope, table in self.factors:
            total = total + table[tuple(slice(None) if t in scope else None for t in self.scope)]
        return total

    def given(self, labels: IntArray) -> FloatArray:
        """`total` for each label of the first node, with `labels` at the others."""
        parts = [table[:, *(labels[t] for t in scope[1:])] for scope, table in self.factors]
        return sum(parts[1:], parts[0])


def as_decimals(qualities: FloatArray) -> FloatArray:
    """The same numbers, whose sums are not rounded in the context `EXACT`."""
    return np.array(list(map(Decimal, qualities.tolist())), dtype=object)


def exact_order(graphs: Graphs) -> list[int] | None:
    """An order of elimination that is cheap enough for exact arithmetic, if one is found."""
    if graphs.label_start[-1] + graphs.pair_start[-1] > MAX_EXACT_ENTRIES:
        return None
    return elimination_order(graphs, MAX_EXACT_ENTRIES)


def exact_optimum(graphs: Graphs, unary: FloatArray, tables: FloatArray) -> IntArray | None:
    """The best labeling, free of rounding, or None if that would take long."""
    if (order := exact_order(graphs)) is None:
        return None
    labels = np.zeros(graphs.n_nodes, dtype=np.int64)
    with localcontext(EXACT):
        for bucket in eliminate(graphs, as_decimals(unary), as_decimals(tables), order)[::-1]:
            labels[bucket.scope[0]] = bucket.given(labels).argmax()
    return labels


def eliminate(
    graphs: Graphs, unary: FloatArray, tables: FloatArray, order: list[int]
) -> list[Bucket]:
    """Maximise the nodes out one by one. The buckets come in that order.

    Raises:
        ValueError: If no labeling is allowed.
    """
    counts, edges = graphs.label_counts.tolist(), graphs.edges.tolist()
    place = {node: place for place, node in enumerate(order)}
    qualities = np.split(unary, graphs.label_start[1:-1])
    buckets = [Bucket((node,), [Factor((node,), q)], []) for node, q in enumerate(qualities)]
    for (a, b), start in zip(edges, graphs.table_start[graphs.edge_table].tolist(), strict=True):
        table = tables[start : start + counts[a] * counts[b]].reshape(counts[a], counts[b])
        if counts[a] == 1 or (counts[b] > 1 and place[a] > place[b]):
            a, b, table = b, a, table.T
        buckets[a].factors.append(
            Factor((a, b), table) if counts[b] > 1 else Factor((a,), table[:, 0])
        )
    for node in order:
        bucket = buckets[node]
        nodes = {other for factor in bucket.factors for other in factor.scope}
        bucket.scope = tuple(sorted(nodes, key=place.__getitem__))
        message = Factor(bucket.scope[1:], bucket.total().max(axis=0))
        if message.scope:
            buckets[message.scope[0]].factors.append(message)
            buckets[message.scope[0]].children.append(node)
        elif message.table == -np.inf:
            raise ValueError(
                "the problem has no allowed labeling: each one uses a forbidden label or pair"
            )
    return [buckets[node] for node in order]


def elimination_order(graphs: Graphs, budget: int) -> list[int] | None:
    """Each time, a node with the fewest neighbours. On a forest that is a leaf.

    Returns None if the buckets' tables would have more than `budget` entries.
    """
    counts = graphs.label_counts.tolist()
    # A node of one label constrains nothing, so its edges need not join buckets.
    edges = graphs.edges[(graphs.label_counts[graphs.edges] > 1).all(axis=1)].tolist()
    neighbours: dict[int, set[int]] = {node: set() for node in range(len(counts))}
    for first, second in edges:
        neighbours[first].add(second)
        neighbours[second].add(first)
    queue = sorted((len(around), node) for node, around in neighbours.items())
    order = []
    while queue:
        degree, node = heapq.heappop(queue)
        if node not in neighbours or degree != len(neighbours[node]):
            continue
        order.append(node)
        around, entries = neighbours.pop(node), counts[node]
        for other in around:
            entries *= counts[other]
        budget -= entries
        if budget < 0:
            return None
        for other in around:
            neighbours[other] |= around - {other}
            neighbours[other].remove(node)
            heapq.heappush(queue, (len(neighbours[other]), other))
    return order
