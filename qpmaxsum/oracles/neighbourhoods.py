"""Large neighbourhood search: hold some nodes at their labels, and eliminate the others."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from qpmaxsum.maxsum.parts import Part
from qpmaxsum.maxsum.sizes import largest_size
from qpmaxsum.oracles.buckets import planning
from qpmaxsum.oracles.subproblem import Subproblem
from qpmaxsum.oracles.turns import Steps

_FEWEST_ENTRIES, _MOST_ENTRIES = 2**17, 2**23
_OVERHEAD = 700_000


def neighbourhood_steps(sub: Subproblem) -> Steps:
    """Free a ball around a random node, or a random share of all nodes, in turn.

    Each kind grows while its elimination stays within a limit, which rises while nothing is gained.
    What is forbidden counts as a large penalty, so this also finds a first allowed labeling.
    """
    factors, random = sub.factors, np.random.default_rng(0)
    penalty = -1e3 * (largest_size(factors.unary, factors.tables) or 1.0)
    soft = factors._replace(
        unary=np.maximum(factors.unary, penalty), tables=np.maximum(factors.tables, penalty)
    )
    adjacency, allowed, n_nodes = factors.adjacency(), factors.unary > -np.inf, factors.n_nodes
    allowed[:] = True
    labels, shares, most_entries = sub.labels, [0.3, 0.5], float(_FEWEST_ENTRIES)
    while True:
        for kind, share in enumerate(shares):
            labels = sub.labels if sub.value > soft.terms(labels).sum() + sub.tolerance else labels
            inside = np.zeros(n_nodes, dtype=bool)
            if kind == 0:
                nodes = breadth_first_order(adjacency, random.integers(n_nodes), True, False)
            else:
                nodes = random.permutation(n_nodes)
            inside[nodes[: int(share * n_nodes) + 1]] = True
            part = Part(soft, inside, allowed, labels)
            yield _OVERHEAD + 10 * part.factors.theta_start[-1]
            buckets = yield from planning(part.factors, most_entries, effort=0)
            shares[kind] = min(share * (0.95 if buckets is None else 1.02), 1.0)
            if buckets is None:
                continue
            theta, own = part.factors.theta, part.own_labels(labels)
            # Noise breaks ties at random, so that the search drifts along plateaus.
            theta[: len(part.factors.unary)] += (
                penalty * 1e-12 * random.random(len(part.factors.unary))
            )
            buckets.decode((yield from buckets.eliminate(theta)), own)
            labels, before = part.whole_labels(own), sub.value + sub.tolerance
            sub.offer(labels)
            if sub.value <= before:
                most_entries = min(1.03 * most_entries, _MOST_ENTRIES)
