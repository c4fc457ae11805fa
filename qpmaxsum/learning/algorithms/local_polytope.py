"""The limits of the algorithms that keep a marginal for each label and each pair of each edge."""

import numpy as np

from qpmaxsum.learning.task import Task
from qpmaxsum.maxsum import polytope

MAX_IN_ONE_SAMPLE = 100_000_000


def check_marginals(task: Task, algorithm: str, limit: int) -> None:
    """`limit` is for all samples together. One sample's need several times the room to work in."""
    sizes = np.concatenate([polytope.n_entries(margin.batch.graphs) for margin in task.margins])
    for whose, size, most in (
        ("the samples have", sizes.sum(), limit),
        (f"sample {sizes.argmax()} has", sizes.max(), MAX_IN_ONE_SAMPLE),
    ):
        if size > most:
            raise ValueError(
                f"algorithm={algorithm!r} keeps a marginal for each label and pair, of which "
                f"{whose} {size:,}, and the limit is {most:,}: "
                "use algorithm='cutting_plane' or 'frank_wolfe'"
            )
