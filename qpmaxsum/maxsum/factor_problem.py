"""Factors of any arity, turned into a pairwise problem with the same qualities."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import FloatArray, IntArray, offsets, unmasked
from qpmaxsum.maxsum.factors import Factors
from qpmaxsum.maxsum.problem import MaxSumProblem

Scope = tuple[int, ...]

MAX_VALUES = 50_000_000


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


def checked_problem(
    label_counts: ArrayLike, factors: Iterable[tuple[Sequence[int], ArrayLike]]
) -> FactorProblem:
    """`MaxSumProblem.from_factors`."""
    counts = unmasked(label_counts, "label_counts")
    if counts.ndim != 1 or not counts.size or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise ValueError("label_counts must list a positive whole number for each variable")
    if (n_values := counts.sum(dtype=float)) > MAX_VALUES:
        raise ValueError(
            f"the variables have {n_values:,.0f} labels, and the limit is {MAX_VALUES:,}"
        )
    sizes = counts.tolist()
    checked = [_checked_factor(f"factor {at}", each, sizes) for at, each in enumerate(factors)]
    try:
        with np.errstate(over="raise"):
            return pairwise_problem(counts.astype(np.int64), checked, {})
    except FloatingPointError:
        raise ValueError("the factors' qualities add up to more than a float holds") from None


def _checked_factor(name: str, factor: Any, sizes: list[int]) -> tuple[Scope, FloatArray]:
    try:
        given, table = factor
        scope = tuple(map(index, given))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be (scope, table), with a list of variables first") from None
    if not all(0 <= variable < len(sizes) for variable in scope):
        raise ValueError(f"{name} has the scope {scope}; variables are 0 to {len(sizes) - 1}")
    if len(set(scope)) < len(scope):
        raise ValueError(f"{name} names a variable twice: {scope}")
    table = np.asarray(unmasked(table, f"{name}'s table"), dtype=float)
    if table.shape != (shape := tuple(sizes[variable] for variable in scope)):
        raise ValueError(f"{name} needs a table of shape {shape}, not {table.shape}")
    if not (table < np.inf).all():
        raise ValueError(f"{name} holds NaN or +inf; qualities must be finite, or -inf to forbid")
    return scope, table.ravel()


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

    scopes = [scope for scope in merged if len(scope) > 1]
    listed = Factors.listed(
        counts,
        unary,
        np.array(list(map(len, scopes)), dtype=np.int64),
        np.array([variable for scope in scopes for variable in scope], dtype=np.int64),
        np.concatenate([np.empty(0), *(merged[scope].ravel() for scope in scopes)]),
    )
    problem = FactorProblem._from_flat(*listed.pairwise())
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
