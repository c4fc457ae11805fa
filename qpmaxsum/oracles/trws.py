"""Sequential tree-reweighted message passing (Kolmogorov 2006)."""

from functools import cached_property

import numpy as np

from qpmaxsum._arrays import BoolArray, FloatArray
from qpmaxsum._clock import now
from qpmaxsum.maxsum.answers import MOST_GRAINS, RELATIVE_GAP, Answers
from qpmaxsum.maxsum.sizes import SizeWatch
from qpmaxsum.oracles.base import Oracle
from qpmaxsum.oracles.local_search import climb
from qpmaxsum.oracles.trws_loops import Messages, Progress, sweep_graphs

# A graph is left once an iteration closes less than this share of its gap.
_LEAST_PROGRESS = 1e-3


class TRWS(Oracle):
    """A quick bound on any graph. It is no lower than the LP's, and often near it.

    Each call starts from the messages of the last.
    """

    name = "trws"
    may_leave_gap = reads_weights = True
    max_iterations = 1000

    @cached_property
    def messages(self) -> Messages:
        start = self.graphs.potential_start
        return Messages(start, np.zeros(start[-1]))

    @cached_property
    def _sizes(self) -> SizeWatch:
        return SizeWatch()

    def fill(
        self,
        unary: FloatArray,
        tables: FloatArray,
        chosen: BoolArray,
        answers: Answers,
        deadline: float,
    ) -> None:
        graphs = self.graphs
        if self._sizes.has_collapsed(unary, tables):
            self.messages.values[:] = 0
        progress = Progress(
            labels=answers.labels,
            values=np.full(graphs.n_graphs, -np.inf),
            bounds=np.full(graphs.n_graphs, np.inf),
            trial_labels=np.empty_like(answers.labels),
            scratch=np.empty((2, self.most_labels)),
        )
        running, largest_scales = chosen.copy(), MOST_GRAINS * np.diff(graphs.node_start)
        problem = graphs, self.incidence, unary, tables
        for iteration in range(self.max_iterations):
            before = progress.bounds[running]
            sweep_graphs(*problem, running, self.messages, progress, deadline)
            if now() > deadline:
                break
            bounds = progress.bounds[running]
            gaps = bounds - progress.values[running]
            # Until an allowed labeling turns up, the bound's own size stands in for the gap.
            gaps = np.where(gaps < np.inf, gaps, np.abs(bounds))
            improving = (before - bounds > _LEAST_PROGRESS * gaps) | (iteration < 4)
            scales = np.minimum(np.abs(bounds), largest_scales[running])
            running[running] = improving & (gaps > RELATIVE_GAP / 10 * scales)
            if not running.any():
                break
        climb(*problem, chosen, answers.labels)
        answers.upper_bounds[chosen] = progress.bounds[chosen]
