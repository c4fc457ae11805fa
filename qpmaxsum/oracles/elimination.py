"""Variable elimination, which is exact on forests and on small or narrow graphs."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum.maxsum.problem import MaxSumProblem

# How many entries the buckets' tables may have beyond the problem's own. A forest needs none.
MAX_EXTRA_ENTRIES = 2**26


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
        total = np.zeros(())
        for scope, table in self.factors:
            total = total + table[tuple(slice(None) if t in scope else None for t in self.scope)]
        return total

    def given(self, labels: IntArray) -> FloatArray:
        """`total` for each label of the first node, with `labels` at the others."""
        parts = [table[:, *(labels[t] for t in scope[1:])] for scope, table in self.factors]
        return sum(parts[1:], parts[0])


def eliminate(problem: MaxSumProblem) -> list[Bucket]:
    """Maximise the nodes out one by one. The buckets come in that order.

    Raises:
        ValueError: If the graph is too dense, or no labeling is allowed.
    """
    graphs, unary, tables = problem._flat
    counts, edges = graphs.label_counts.tolist(), graphs.edges.tolist()
    # A node of one label constrains nothing, so its edges need not join buckets.
    joining = [(a, b) for a, b in edges if counts[a] > 1 and counts[b] > 1]
    order = _order(counts, joining, MAX_EXTRA_ENTRIES + len(unary) + int(graphs.pair_start[-1]))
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


def _order(counts: list[int], edges: list[tuple[int, int]], budget: int) -> list[int]:
    """Each time, a node with the fewest neighbours. On a forest that is a leaf."""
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
            raise ValueError(
                "exact confidence needs a forest, or a small or narrow graph: this one's tables "
                f"pass the limit of {MAX_EXTRA_ENTRIES:,} entries"
            )
        for other in around:
            neighbours[other] |= around - {other}
            neighbours[other].remove(node)
            heapq.heappush(queue, (len(neighbours[other]), other))
    return order
