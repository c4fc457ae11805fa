"""How clearly the best labeling wins: its runners-up, and each node's margin."""

import heapq
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._checks import check_count
from qpmaxsum.maxsum.problem import Blocks, MaxSumProblem
from qpmaxsum.oracles.elimination import Bucket, eliminate

MAX_RANKED_LABELS = 10_000_000


class _Detour(NamedTuple):
    """Follow an earlier labeling up to `step`, take the label of `rank` there, then the best."""

    loss: float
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
    steps = eliminate(problem)[::-1]
    # Lawler's partition: each labeling is one detour away from exactly one that is no worse.
    found: list[IntArray] = []
    queue = [_Detour(0.0, -1, 0, 0)]
    while queue and len(found) < k:
        detour = heapq.heappop(queue)
        labels = found[detour.earlier].copy() if found else np.zeros(len(steps), dtype=np.int64)
        for further in _follow(detour, steps, labels, len(found)):
            heapq.heappush(queue, further)
        found.append(labels)
    graphs, unary, tables = problem._flat
    values = np.array([graphs.qualities(unary, tables, labels)[0] for labels in found])
    order = np.argsort(-values, kind="stable")
    return problem._own_labels(np.array(found)[order]), values[order]


def _follow(detour: _Detour, steps: list[Bucket], labels: IntArray, number: int) -> list[_Detour]:
    """Complete `labels`, and list the detours from them that take one label's successor."""
    further = []
    for step in range(detour.step, len(steps)):
        scores, rank = steps[step].given(labels), detour.rank if step == detour.step else 0
        ranking = (-scores).argsort(kind="stable")
        labels[steps[step].scope[0]] = ranking[rank]
        if rank + 1 < len(scores) and scores[ranking[rank + 1]] > -np.inf:
            loss = detour.loss + scores[ranking[rank]] - scores[ranking[rank + 1]]
            further.append(_Detour(float(loss), number, step, rank + 1))
    return further


def max_marginals(problem: MaxSumProblem) -> Blocks:
    """For each node and label, the highest quality of a labeling that has the label there.

    The result is indexed `[node][label]`, like `problem.unary`.

    Raises:
        ValueError: If the graph is neither a forest nor small or narrow, or allows no labeling.
    """
    start, optimum = problem._graphs.label_start, 0.0
    shortfalls = np.empty(start[-1])
    # For each waiting bucket, what the rest of the graph adds, less the best that there is.
    outside: dict[int, FloatArray] = {}
    for bucket in eliminate(problem)[::-1]:
        node, belief = bucket.scope[0], bucket.total()
        if node in outside:
            belief = belief + outside.pop(node)
        else:
            optimum, belief = optimum + belief.max(), belief - belief.max()
        shortfalls[start[node] : start[node + 1]] = belief.reshape(len(belief), -1).max(axis=1)
        for child, (scope, message) in zip(
            bucket.children[::-1], bucket.factors[::-1], strict=False
        ):
            others = tuple(axis for axis, t in enumerate(bucket.scope) if t not in scope)
            outside[child] = belief.max(axis=others) - np.where(message > -np.inf, message, 0)
    own = problem._own_labels(np.arange(problem.n_nodes))
    blocks = np.split(shortfalls + optimum, start[1:-1])[: len(own)]
    return np.array(blocks) if len(set(map(len, blocks))) == 1 else blocks


def margins(problem: MaxSumProblem) -> FloatArray:
    """For each node, the quality that is lost if it may not have its best label.

    That is the gap between its two highest max-marginals: 0 for a tie, and ∞ if no other label
    is possible.

    Raises:
        ValueError: If the graph is neither a forest nor small or narrow, or allows no labeling.
    """
    ranked = (sorted([-np.inf, *qualities.tolist()]) for qualities in max_marginals(problem))
    return np.array([qualities[-1] - qualities[-2] for qualities in ranked])
