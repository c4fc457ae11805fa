"""How clearly the best labeling wins: its runners-up, and each node's margin."""

import heapq
from decimal import localcontext
from typing import Any, NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._checks import check_count
from qpmaxsum.maxsum import sizes
from qpmaxsum.maxsum.problem import Blocks, MaxSumProblem
from qpmaxsum.oracles import elimination
from qpmaxsum.oracles.elimination import EXACT, MAX_EXTRA_ENTRIES, Bucket, as_decimals, eliminate

MAX_RANKED_LABELS = 10_000_000


class _Detour(NamedTuple):
    """Follow an earlier labeling up to `step`, take the label of `rank` there, then the best."""

    loss: Any
    earlier: int
    step: int
    rank: int


def k_best(problem: MaxSumProblem, k: int) -> tuple[IntArray, FloatArray]:
    """The k labelings of highest quality, exactly, or all the allowed ones if there are fewer.

    Returns:
        The labelings as the rows of an array, best first, and their qualities.

    Raises:
        ValueError: If the graph is neither a forest nor small or narrow, or allows no labeling.
    """
    check_count("k", k)
    if int(k) * problem.n_nodes > MAX_RANKED_LABELS:
        raise ValueError(
            f"{k:,} labelings of {problem.n_nodes:,} nodes pass the limit of "
            f"{MAX_RANKED_LABELS:,} labels"
        )
    with localcontext(EXACT), np.errstate(over="ignore"):
        found = _ranked(_steps(problem)[0], k)
    values = np.array([sizes.exact_sum(sizes.chosen_qualities(*problem._flat, y)) for y in found])
    order = np.argsort(-values, kind="stable")
    return problem._own_labels(np.array(found)[order]), values[order]


def _steps(problem: MaxSumProblem) -> tuple[list[Bucket], Any]:
    """The buckets in the order of decoding, and a constant that their qualities leave out.

    Large qualities would round the others away. They are added exactly if that is cheap, and else
    each factor's maximum is taken off.
    """
    graphs, unary, tables = problem._flat
    offset = 0.0
    if sizes.largest_size(unary, tables) > sizes.LARGEST_ORDINARY:
        if order := elimination.exact_order(graphs):
            return eliminate(graphs, as_decimals(unary), as_decimals(tables), order)[::-1], 0
        offset = sizes.exact_sum(sizes.factor_maxima(graphs, unary, tables))
        unary = sizes.centred(unary, graphs.label_start)
        tables = sizes.centred(tables, graphs.table_start)
    budget = MAX_EXTRA_ENTRIES + len(unary) + int(graphs.pair_start[-1])
    if (order := elimination.elimination_order(graphs, budget)) is None:
        raise ValueError(
            "exact confidence needs a forest, or a small or narrow graph: this one's tables "
            f"pass the limit of {MAX_EXTRA_ENTRIES:,} entries"
        )
    return eliminate(graphs, unary, tables, order)[::-1], offset


def _ranked(steps: list[Bucket], k: int) -> list[IntArray]:
    # Lawler's partition: each labeling is one detour away from exactly one that is no worse.
    found: list[IntArray] = []
    queue = [_Detour(0, -1, 0, 0)]
    while queue and len(found) < k:
        detour = heapq.heappop(queue)
        labels = found[detour.earlier].copy() if found else np.zeros(len(steps), dtype=np.int64)
        for further in _follow(detour, steps, labels, len(found)):
            heapq.heappush(queue, further)
        found.append(labels)
    return found


def _follow(detour: _Detour, steps: list[Bucket], labels: IntArray, number: int) -> list[_Detour]:
    """Complete `labels`, and list the detours from them that take one label's successor."""
    further = []
    for step in range(detour.step, len(steps)):
        scores, rank = steps[step].given(labels), detour.rank if step == detour.step else 0
        ranking = (-scores).argsort(kind="stable")
        labels[steps[step].scope[0]] = ranking[rank]
        if rank + 1 < len(scores) and scores[ranking[rank + 1]] > -np.inf:
            loss = detour.loss + (scores[ranking[rank]] - scores[ranking[rank + 1]])
            further.append(_Detour(loss, number, step, rank + 1))
    return further


def max_marginals(problem: MaxSumProblem) -> Blocks:
    """For each node and label, the highest quality of a labeling that has the label there.

    The result is indexed `[node][label]`, like `problem.unary`.

    Raises:
        ValueError: If the graph is neither a forest nor small or narrow, or allows no labeling.
    """
    with localcontext(EXACT), np.errstate(over="ignore"):
        optimum, shortfalls = _shortfalls(problem)
        blocks = [(block + optimum).astype(float) for block in shortfalls]
    return np.array(blocks) if len(set(map(len, blocks))) == 1 else blocks


def _shortfalls(problem: MaxSumProblem) -> tuple[Any, list[FloatArray]]:
    """The optimum, and each node's max-marginals less the optimum."""
    steps, optimum = _steps(problem)
    shortfalls = {}
    # For each waiting bucket, what the rest of the graph adds, less the best that there is.
    outside: dict[int, FloatArray] = {}
    for bucket in steps:
        node, belief = bucket.scope[0], bucket.total()
        if node in outside:
            belief = belief + outside.pop(node)
        else:
            optimum, belief = optimum + belief.max(), belief - belief.max()
        shortfalls[node] = belief.reshape(len(belief), -1).max(axis=1)
        for child, (scope, message) in zip(
            bucket.children[::-1], bucket.factors[::-1], strict=False
        ):
            others = tuple(axis for axis, t in enumerate(bucket.scope) if t not in scope)
            outside[child] = belief.max(axis=others) - np.where(message > -np.inf, message, 0)
    own = problem._own_labels(np.arange(problem.n_nodes))
    return optimum, [shortfalls[node] for node in range(len(own))]


def margins(problem: MaxSumProblem) -> FloatArray:
    """For each node, the quality that is lost if it may not have its best label.

    That is the gap between its two highest max-marginals: 0 for a tie, and ∞ if no other label
    is possible.

    Raises:
        ValueError: If the graph is neither a forest nor small or narrow, or allows no labeling.
    """
    with localcontext(EXACT), np.errstate(over="ignore"):
        ranked = [sorted(block.tolist()) for block in _shortfalls(problem)[1]]
        return np.array([float(q[-1] - q[-2]) if len(q) > 1 else np.inf for q in ranked])
