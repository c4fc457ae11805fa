"""The 1-slack QP (Joachims, Finley and Yu 2009): the same driver, with all examples as one."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import FloatArray
from qpmaxsum.qp.family import Budget, Separation, SoftFamily
from qpmaxsum.qp.objective import Objective
from qpmaxsum.qp.problem import LearningProblem
from qpmaxsum.qp.rows import Rows

MAX_ENUMERATED = 100_000


def with_one_slack(problem: LearningProblem) -> LearningProblem:
    """The problem must have linear slacks, and one soft family that gives one row an example."""
    [family], C = problem.soft, problem.objective.C
    shares = C / (C.sum() or 1.0)
    objective = Objective(problem.objective.regulariser.for_mean(shares), C.sum(keepdims=True))
    parts, shares = family.for_mean(shares)
    # With the shares as its C, this problem's slack term is the mean.
    inner = LearningProblem([parts], problem.n_weights, len(shares), shares)
    families = [MeanRows(inner, problem.n_oracle_calls), *problem.hard]
    return LearningProblem.of(objective, families, problem.n_weights)


class MeanRows(SoftFamily):
    """A row is the mean of one row from each example of `inner`, weighted by its C."""

    name, constraint, is_trusted = "margin", None, True
    # Its rows are few and each sums many, so an idle one is worth keeping for long.
    patience = 50

    def __init__(self, inner: LearningProblem, n_calls: int) -> None:
        self._inner, self._shares, self.n_calls = inner, inner.objective.C, n_calls
        self.space = replace(inner.space, is_one_slack=True)
        self.is_costly = inner.soft[0].is_costly

    def slacks_at_zero(self) -> FloatArray | None:
        slacks = self._inner.soft[0].slacks_at_zero()
        return None if slacks is None else np.array([self._shares @ slacks])

    def separate(self, weights: FloatArray, budget: Budget) -> Separation:
        rows, slacks = self._inner.separate(weights, budget)
        shares = self._shares[rows.example]
        z = sparse.csr_array(self._inner.space.combination(rows, shares)[None])
        mean_slack = self._inner.objective.slack_cost(slacks)
        return Separation(Rows.of(z, shares @ rows.b, 0), np.array([mean_slack]))

    def all_rows(self) -> Rows:
        every = self._inner.all_rows()
        start = every.row_start
        if np.log(np.diff(start)).sum() > np.log(MAX_ENUMERATED):
            raise ValueError(f"the 1-slack QP has more than the limit of {MAX_ENUMERATED:,} rows")
        choices = np.array(list(itertools.product(*map(range, start[:-1], start[1:]))))[1:]
        parts = (
            np.tile(self._shares, len(choices)),
            choices.ravel(),
            choices.shape[1] * np.arange(len(choices) + 1),
        )
        means = sparse.csr_array(parts, shape=(len(choices), len(every)))
        return Rows.of(means @ every.z, means @ every.b, 0)
