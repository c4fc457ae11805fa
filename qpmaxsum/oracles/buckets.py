"""Bucket elimination, for maxima and for sums. Factors of any arity stay whole."""

from collections.abc import Generator, Iterator
from decimal import Context, Decimal
from typing import TypeVar

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray, offsets, owners
from qpmaxsum._clock import check_deadline
from qpmaxsum._compiled import interpreted
from qpmaxsum.maxsum.factors import Factors
from qpmaxsum.oracles import bucket_loops as loops
from qpmaxsum.oracles.ordering import Order, Orders

Result = TypeVar("Result")

# How many entries the messages may have beyond the problem's own, at 8 bytes each.
MAX_MESSAGE_ENTRIES = 2**27
# How many the buckets may have in all. They are never stored, so this limits the time.
MAX_BUCKET_ENTRIES = 2**35
# Enough digits for any sum of floats.
EXACT = Context(prec=1500)
WORK_PER_ENTRY = 3
_ENTRIES_PER_CALL = 5_000_000
# An order with this many times too many entries leaves hope that another one fits.
_NEAR_MISS, _MOST_ATTEMPTS = 16, 30


class Buckets:
    """Who sends which message to whom. It serves any qualities on the same scopes."""

    def __init__(self, factors: Factors, order: Order) -> None:
        counts, n_nodes, bucket = factors.counts, factors.n_nodes, owners(order.start)
        place = np.empty(n_nodes + 1, dtype=np.int64)
        place[order.scopes[order.start[:-1]]], place[-1] = np.arange(n_nodes), n_nodes
        scopes = order.scopes[np.argsort(bucket * n_nodes + place[order.scopes])]
        first, stop = order.start[:-1], order.start[1:]
        # Bucket n stands for the total, which is the parent of the roots.
        lengths = np.append(stop - first, 0)
        parent = place[np.where(stop - first > 1, np.append(scopes, 0)[first + 1], -1)]
        # Messages on all of their parent's nodes are added up in one table.
        key = np.where(lengths[:-1] - 1 == lengths[parent], n_nodes + parent, np.arange(n_nodes))
        _, senders, message = np.unique(key, return_index=True, return_inverse=True)
        sizes = np.multiply.reduceat(counts[scopes], first) // counts[scopes[first]]
        theta_start = factors.theta_start
        message_at = theta_start[-1] + offsets(sizes[senders])

        latest_last = (place[:-1] + n_nodes * (counts == 1))[factors.scopes]
        homes = np.minimum.reduceat(latest_last, factors.scope_start[:-1]) % n_nodes
        homes = np.concatenate([place[:-1], homes, parent[senders]])
        nodes, shift = np.arange(n_nodes), len(scopes) + n_nodes
        inputs = np.column_stack(
            [
                np.append(theta_start[:-1], message_at[:-1]),
                np.r_[len(scopes) + nodes, shift + factors.scope_start[:-1], first[senders] + 1],
                np.r_[len(scopes) + nodes + 1, shift + factors.scope_start[1:], stop[senders]],
            ]
        )
        self.plan = loops.Plan(
            label_start=factors.label_start,
            start=order.start,
            scopes=np.concatenate([scopes, nodes, factors.scopes]),
            message_at=message_at[message],
            input_start=offsets(np.bincount(homes)),
            inputs=inputs[np.argsort(homes, kind="stable")],
        )
        self.nodes, self.entries, self.size = scopes[first], order.entries, int(message_at[-1])
        self.fits = self.size - 2 * theta_start[-1] <= MAX_MESSAGE_ENTRIES
        self._most = int(np.diff(self.plan.input_start).max()), lengths.max(), counts.max()

    def eliminate(
        self, theta: FloatArray, is_sum: bool = False
    ) -> Generator[float, None, FloatArray]:
        """θ, then the messages, and last the maximum of F, or log Σ exp F. Yields its work.

        θ may hold decimals. For a sum it must be finite.
        """
        values = np.zeros(self.size, dtype=theta.dtype)
        values[: len(theta)] = theta
        yield from self._pass(values, values, is_sum, 1)
        return values

    def marginals(
        self, values: FloatArray, is_sum: bool = False
    ) -> Generator[float, None, FloatArray]:
        """Laid out like `values`: probabilities, or max-marginals less the maximum."""
        nothing = Decimal("-inf") if values.dtype == object else -np.inf
        marginals = np.full(self.size, 0 if is_sum else nothing, dtype=values.dtype)
        marginals[-1] = int(is_sum)
        yield from self._pass(values, marginals, is_sum, -1)
        return marginals

    def decode(self, values: FloatArray, labels: IntArray, stop: int | None = None) -> FloatArray:
        """Give the first `stop` buckets' nodes their best labels, given the later ones.

        Returns the score that each of those nodes' labels had, laid out like `unary`.
        """
        scores = np.zeros(self.plan.label_start[-1], dtype=values.dtype)
        decode = interpreted(loops.decode) if values.dtype == object else loops.decode
        decode(self.plan, values, len(labels) if stop is None else stop, labels, scores)
        return scores

    def _pass(
        self, values: FloatArray, marginals: FloatArray, is_sum: bool, step: int
    ) -> Iterator[float]:
        n_inputs, n_axes, n_labels = self._most
        width = int(min(self.entries, loops.BLOCK))
        room = loops.Room(
            strides=np.empty((n_inputs, n_axes), dtype=np.int64),
            at=np.empty(n_inputs, dtype=np.int64),
            places=np.empty(max(min(n_inputs, 256) * width, n_inputs), dtype=np.int64),
            blocks=np.empty((3, max(min(n_labels, 128) * width, n_labels)), dtype=values.dtype),
        )
        run = interpreted(loops.run) if values.dtype == object else loops.run
        bucket, block = 0 if step > 0 else len(self.nodes) - 1, 0
        while 0 <= bucket < len(self.nodes):
            state = is_sum, step, bucket, block, _ENTRIES_PER_CALL
            bucket, block = run(self.plan, values, marginals, room, *state)
            yield WORK_PER_ENTRY * min(self.entries, _ENTRIES_PER_CALL)


def planning(
    factors: Factors, most_entries: float = MAX_BUCKET_ENTRIES, attempts: int = _MOST_ATTEMPTS
) -> Generator[float, None, Buckets | None]:
    """Try orders until that has taken a tenth of the work of the best. None if none fits."""
    orders, best, spent = Orders(factors), None, 0.0
    for number in range(attempts):
        reach = most_entries * (_NEAR_MISS if attempts > 2 else 1)
        attempt = orders.attempt(number, reach if best is None else best.entries)
        try:
            while True:
                spent += (work := next(attempt))
                yield work
        except StopIteration as end:
            best = end.value or best
        if number > 0 if best is None else spent > WORK_PER_ENTRY * best.entries / 10:
            break
    if best is None or best.entries > most_entries:
        return None
    buckets = Buckets(factors, best)
    return buckets if buckets.fits else None


def outcome(steps: Generator[float, None, Result], deadline: float = np.inf) -> Result:
    """Run a method to its end. Raises TimeoutError at the deadline."""
    try:
        while True:
            next(steps)
            check_deadline(deadline)
    except StopIteration as end:
        return end.value


def as_decimals(qualities: FloatArray) -> FloatArray:
    """The same numbers, whose sums are not rounded in the context `EXACT`."""
    return np.array(list(map(Decimal, qualities.tolist())), dtype=object)
