"""Prediction: the best labeling of each sample under given weights."""

import warnings

import numpy as np

from qpmaxsum._arrays import BoolArray, IntArray
from qpmaxsum.learning.task import map_in_threads
from qpmaxsum.model.dataset import Batch, Dataset
from qpmaxsum.model.parametrisation import Parametrisation, Weights
from qpmaxsum.oracles.mixed_sizes import solve_mixed_sizes
from qpmaxsum.oracles.solve import ORACLES, OpenGapWarning


def decode(
    data: Dataset, model: Parametrisation, weights: Weights, oracle: str, threads: int
) -> IntArray:
    """All samples' labels in one vector. Warns if some are not proved optimal."""
    labels, proved = decode_with_proofs(data, model, weights, oracle, threads)
    warn_of_gaps(proved, oracle, stacklevel=6)
    return labels


def decode_with_proofs(
    data: Dataset, model: Parametrisation, weights: Weights, oracle: str, threads: int
) -> tuple[IntArray, BoolArray]:
    def decode_batch(batch: Batch) -> tuple[IntArray, BoolArray]:
        graphs, (unary, tables) = batch.graphs, batch.qualities(weights)
        method = ORACLES[oracle](graphs, batch.samples.start)
        is_mixed = graphs.mixture is not None
        answers = (
            method.solve(unary, tables) if is_mixed else solve_mixed_sizes(method, unary, tables)
        )
        if (closed := answers.upper_bounds <= answers.values).all():
            return answers.labels, closed
        tables = graphs.written_out(tables, f"oracle {oracle!r}")
        return answers.labels, answers.are_optimal(graphs.unmixed, unary, tables)

    parts = map_in_threads(decode_batch, data.batches(model), threads)
    labels, proved = map(np.concatenate, zip(*parts, strict=True))
    return labels, proved


def warn_of_gaps(proved: BoolArray, oracle: str, stacklevel: int) -> None:
    if not proved.all():
        warnings.warn(
            f"{np.sum(~proved)} of {len(proved)} predictions are not proved optimal, the first "
            f"for sample {np.argmin(proved)}: oracle {oracle!r} left a gap",
            OpenGapWarning,
            stacklevel=stacklevel,
        )
