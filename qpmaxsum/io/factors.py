"""Factors of any arity, turned into a pairwise problem with the same qualities."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import FloatArray, IntArray, offsets
from qpmaxsum.maxsum.graphs import Graphs, as_edges
from qpmaxsum.maxsum.problem import MaxSumProblem

Scope = tuple[int, ...]

MAX_TIE_ENTRIES = 200_000_000


class FactorProblem(MaxSumProblem):
    """A problem whose first `n_variables` nodes are a model's variables.

    Each later node stands for a factor of three or more variables. It has a label for each of
    the factor's entries, and edges that forbid it to disagree with the variables. Labelings that
    are given or returned name the variables only.
    """

    _wide_scopes: list[Scope]

    @property
    def n_variables(self) -> int:
        return self.n_nodes - len(self._wide_scopes)

    def transform(self, potentials: ArrayLike) -> "FactorProblem":
        """The equivalent problem, as in `MaxSumProblem`, with the same variables."""
        problem = super().transform(potentials)
        assert isinstance(problem, FactorProblem)
        problem._wide_scopes = self._wide_scopes
        return problem

    def _own_labels(self, labels: IntArray) -> IntArray:
        return labels[..., : self.n_variables]

    def _checked_labels(self, labels: ArrayLike) -> IntArray:
        if np.size(labels) != self.n_variables:
            return super()._checked_labels(labels)
        full = super()._checked_labels(np.append(labels, np.zeros(len(self._wide_scopes))))
        counts = self.label_counts
        for node, scope in enumerate(map(list, self._wide_scopes), self.n_variables):
            full[node] = np.ravel_multi_index(tuple(full[scope]), counts[scope])
        return full


def pairwise_problem(
    counts: IntArray, factors: Iterable[tuple[Scope, FloatArray]], observed: Mapping[int, int]
) -> FactorProblem:
    """Each factor is a scope, and a flat table of qualities with the last variable fastest."""
    sizes, label_start = counts.tolist(), offsets(counts)
    fixed = dict.fromkeys(np.flatnonzero(counts == 1).tolist(), 0) | dict(observed)
    merged = _conditioned(sizes, factors, fixed)
    wide = [scope for scope in merged if len(scope) > 2]
    _absorb_pairs(merged, wide)

    unary = np.zeros(label_start[-1])
    for variable, value in observed.items():
        unary[label_start[variable] : label_start[variable + 1]] = -np.inf
        unary[label_start[variable] + value] = 0
    for scope, table in merged.items():
        if len(scope) < 2:
            # Every labeling has a label at the first node, so constants can live there.
            node = scope[0] if scope else 0
            unary[label_start[node] : label_start[node + 1]] += table

    edges = [scope for scope in merged if len(scope) == 2]
    tables, edge_table = [merged[scope] for scope in edges], list(range(len(edges)))
    first_tie = {}
    for shape in _checked_shapes([merged[scope].shape for scope in wide]):
        first_tie[shape] = len(tables)
        tables += _ties(shape)
    for node, scope in enumerate(wide, len(counts)):
        edges += [(variable, node) for variable in scope]
        edge_table += [first_tie[merged[scope].shape] + axis for axis in range(len(scope))]

    graphs = Graphs(
        node_start=np.array([0, len(counts) + len(wide)]),
        edge_start=np.array([0, len(edges)]),
        edges=as_edges(edges),
        label_start=offsets(sizes + [merged[scope].size for scope in wide]),
        edge_table=np.array(edge_table, dtype=np.int64),
        table_start=offsets([table.size for table in tables]),
        table_width=np.array([table.shape[1] for table in tables], dtype=np.int64),
    )
    problem = FactorProblem._from_flat(
        graphs,
        np.concatenate([unary, *(merged[scope].ravel() for scope in wide)]),
        np.concatenate([np.empty(0), *(table.ravel() for table in tables)]),
    )
    assert isinstance(problem, FactorProblem)
    problem._wide_scopes = wide
    return problem


def _conditioned(
    sizes: list[int], factors: Iterable[tuple[Scope, FloatArray]], fixed: Mapping[int, int]
) -> dict[Scope, FloatArray]:
    """One table for each set of free variables, with its axes in rising order."""
    merged: dict[Scope, FloatArray] = {}
    for scope, entries in factors:
        axes = [variable for variable in scope if sizes[variable] > 1]
        table = entries.reshape([sizes[variable] for variable in axes])
        table = table[(*(fixed.get(variable, slice(None)) for variable in axes), ...)]
        free = [variable for variable in axes if variable not in fixed]
        key = tuple(sorted(free))
        merged[key] = merged.get(key, 0.0) + table.transpose([free.index(v) for v in key])
    return merged


def _absorb_pairs(merged: dict[Scope, FloatArray], wide: list[Scope]) -> None:
    """Add each pair's table to a wider one that holds it. That spares a cycle."""
    for scope in wide:
        for pair in combinations(scope, 2):
            if pair in merged:
                others = [axis for axis, variable in enumerate(scope) if variable not in pair]
                merged[scope] = merged[scope] + np.expand_dims(merged.pop(pair), others)


def _checked_shapes(shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    distinct = list(dict.fromkeys(shapes))
    entries = sum(int(np.prod(shape)) * sum(shape) for shape in distinct)
    if entries > MAX_TIE_ENTRIES:
        raise ValueError(
            f"its factors of three or more variables need {entries:,} pairwise entries, "
            f"and the limit is {MAX_TIE_ENTRIES:,}"
        )
    return distinct


def _ties(shape: tuple[int, ...]) -> list[FloatArray]:
    """For each axis, the table [value, entry] that allows only entries with that value."""
    return [
        np.where(np.arange(size)[:, None] == values.ravel(), 0.0, -np.inf)
        for size, values in zip(shape, np.indices(shape), strict=True)
    ]
