"""A tiny learning problem with every row written out. It shares no code with the package.

A solver only proposes weights here. Their objective is then summed over all rows, so it is an upper
bound on the optimum even where the solver is wrong.
"""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from qpmaxsum._arrays import Array
from tests.reference_qp import all_rows, n_tables_of, table_constraints


@dataclass
class Reference:
    """w lists the unary weights, the tables, then any potentials. X has its constant feature."""

    X: list[Any]
    y: list[Array]
    n_labels: int
    options: dict[str, Any]

    @cached_property
    def rows(self) -> list[tuple[Array, Array]]:
        """Each example's z and b."""
        options = self.options
        if options.get("constraint") == "strictly_trivial":
            return list(self._local_rows())
        if options.get("relaxed") and self.n_labels == 2:
            return list(map(self._half_integral_rows, self.X, self.y))
        rows = list(all_rows(self.X, self.y, self.n_labels, False, options.get("cost")))
        if options.get("rescaling") == "slack":
            return [(b[:, None] * z, b) for z, b in rows]
        return [(z, 0 * b) for z, b in rows] if options.get("loss") == "log" else rows

    @property
    def size(self) -> int:
        return self.rows[0][0].shape[1]

    @property
    def tables(self) -> slice:
        first = self.n_labels * self.X[0].features.shape[1]
        return slice(first, first + n_tables_of(self.X) * self.n_labels**2)

    def objective(self, w: Array) -> float:
        largest = logsumexp if "loss" in self.options else np.max
        slacks = np.array([largest(b - z @ w) for z, b in self.rows])
        return float(self._penalty(cp.Constant(w)).value + self.prices @ slacks**self._power)

    @property
    def prices(self) -> Array:
        return self.options["C"] * self.options.get("sample_weight", np.ones(len(self.y)))

    @property
    def _power(self) -> int:
        return 2 if self.options.get("slack") == "squared" else 1

    def _penalty(self, w: Any) -> Any:
        if "regulariser" in self.options:
            return self.options["regulariser"].of(w[: self.tables.start], w[self.tables])
        return cp.norm1(w) if self.options.get("penalty") == "l1" else cp.sum_squares(w) / 2

    def rounding(self, w: Array, terms: Array | None = None) -> float:
        """How far floating point may move the objective, if unary weights add up `terms`."""
        unary, tables = np.abs(w[: self.tables.start]), np.abs(w[self.tables.start :])
        if terms is not None:
            unary = unary + terms.ravel()
        total = sum(b.max() + ("loss" in self.options) for _, b in self.rows)
        for sample in self.X:
            total += (np.abs(sample.features) @ unary.reshape(self.n_labels, -1).T).sum()
            on_edges = 1 if sample.edge_features is None else sample.edge_features.max(initial=0)
            total += len(sample.edges) * max(on_edges, 1) * tables.max(initial=0)
        if self._power == 2:
            total *= 2 * max((b - z @ w).max() for z, b in self.rows) + 1e-14 * total
        # With a user's regulariser or constraint, the bounds hold to Clarabel's tolerance.
        by_solver = "regulariser" in self.options or "extra_constraints" in self.options
        share = 1e-8 if by_solver else 1e-10
        return share * self.objective(w) + 1e-14 * self.prices.max() * total

    def feasible(self, w: Array) -> Array:
        """Nearby weights of the required form. Feasible ones stay as they are."""
        w, size, pairwise = w.copy(), self.n_labels, self.options.get("pairwise", "full")
        centred, diagonal = np.arange(size) - (size - 1) / 2, np.eye(size, dtype=bool)
        for table in w[self.tables].reshape(-1, size, size):
            if pairwise is None:
                table[:] = 0
            if pairwise == "symmetric":
                table[:] = (table + table.T) / 2
            if pairwise == "potts":
                table[:] = np.where(diagonal, table[diagonal].mean(), table[~diagonal].mean())
            if self.options.get("constraint") == "supermodular":
                table -= np.diff(np.diff(table).T).min(initial=0) * np.outer(centred, centred)
        if "extra_constraints" in self.options:
            w[0] = min(w[0], self.options["extra_constraints"].limit)
        return w

    def good_weights(self) -> Iterator[Array]:
        """Feasible weights, of which some should be nearly optimal."""
        yield self.feasible(np.zeros(self.size))
        largest = max(np.abs(z).max() for z, _ in self.rows)
        for unit in {1.0, 1 / (largest or 1.0)}:
            w = self._smooth_minimum(unit) if "loss" in self.options else self._qp_minimum(unit)
            if w is not None and np.isfinite(w).all():
                # A margin that the solver misses by a hair is costly under a large C.
                yield from (self.feasible(w * (1 + more)) for more in (0, 1e-9, 1e-6))

    def _qp_minimum(self, unit: float) -> Array | None:
        options, u, xi = self.options, cp.Variable(self.size), cp.Variable(len(self.rows))
        z, b = map(np.concatenate, zip(*self.rows, strict=True))
        example = np.repeat(np.arange(len(self.rows)), [len(b) for _, b in self.rows])
        form = options.get("pairwise", "full"), options.get("constraint")
        constraints = [
            unit * z @ u >= b - xi[example],
            *table_constraints(u[: self.tables.stop], self.n_labels, n_tables_of(self.X), *form),
        ]
        if "extra_constraints" in options:
            constraints.append(unit * u[0] <= options["extra_constraints"].limit)
        slack_cost = self.prices @ (cp.square(xi) if self._power == 2 else xi)
        objective = (self._penalty(unit * u) + slack_cost) / self.prices.max()
        problem = cp.Problem(cp.Minimize(objective), constraints)
        with suppress(cp.SolverError):
            problem.solve(solver="CLARABEL")
        return None if u.value is None else unit * u.value

    def _smooth_minimum(self, unit: float) -> Array:
        def value_and_slope(u: Array) -> tuple[float, Array]:
            w = self.feasible(unit * u)
            value, slope = w @ w / 2, w.copy()
            for z, b in self.rows:
                total = np.logaddexp.reduce(b - z @ w)
                value += self.options["C"] * total
                slope -= self.options["C"] * np.exp(b - z @ w - total) @ z
            return value, unit * self.feasible(slope)

        start, limits = np.zeros(self.size), {"maxfun": 100}
        return (
            unit * minimize(value_and_slope, start, jac=True, method="L-BFGS-B", options=limits).x
        )

    def _psi(self, sample: Any, nodes: Array, pairs: Any) -> Array:
        """Ψ at marginals, which are (n, K) and (E, K, K)."""
        on_edges = sample.edge_features
        on_edges = np.ones((len(sample.edges), 1)) if on_edges is None else on_edges
        tables = on_edges.T @ np.reshape(pairs, (len(on_edges), self.n_labels**2))
        return np.append(nodes.T @ sample.features, tables)

    def _half_integral_rows(self, sample: Any, truth: Array) -> tuple[Array, Array]:
        """With two labels, every vertex of the local polytope has marginals of 0, ½ and 1."""
        cost, whole = self.options.get("cost", 1 - np.eye(2)), np.eye(2)[truth]
        true = self._psi(sample, whole, [np.outer(whole[a], whole[b]) for a, b in sample.edges])
        z, losses = [], []
        for nodes in map(
            np.array, itertools.product([(1, 0), (0.5, 0.5), (0, 1)], repeat=len(truth))
        ):
            choices = [
                [np.eye(2) / 2, (1 - np.eye(2)) / 2]
                if nodes[a, 0] == nodes[b, 0] == 0.5
                else [np.outer(nodes[a], nodes[b])]
                for a, b in sample.edges
            ]
            for pairs in itertools.product(*choices):
                z.append(true - self._psi(sample, nodes, pairs))
                losses.append((cost[truth] * nodes).sum())
        return np.array(z), np.array(losses)

    def _local_rows(self) -> Iterator[tuple[Array, Array]]:
        """Problem 6: each true label and pair leads the others by 1, under the potentials."""
        size, first = self.n_labels, 0
        n_edges = sum(len(sample.edges) for sample in self.X)
        for sample, truth in zip(self.X, self.y, strict=True):
            edges, z = np.reshape(sample.edges, (-1, 2)), []
            for factor in range(len(truth) + len(edges)):
                is_node, e = factor < len(truth), factor - len(truth)
                for rival in np.ndindex((size,) if is_node else (size, size)):
                    nodes, pairs = np.zeros((len(truth), size)), np.zeros((len(edges), size, size))
                    entries = nodes[factor] if is_node else pairs[e]
                    entries[truth[factor] if is_node else tuple(truth[edges[e]])] += 1
                    entries[rival] -= 1
                    phi = np.zeros((n_edges, 2, size))
                    on_ends = np.stack([pairs.sum(axis=2), pairs.sum(axis=1)], axis=1)
                    phi[first : first + len(edges)] = on_ends - nodes[edges]
                    z.append((np.append(self._psi(sample, nodes, pairs), phi), entries.any()))
            first += len(edges)
            yield np.array([row for row, _ in z]), np.array([b for _, b in z], dtype=float)
