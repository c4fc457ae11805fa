"""Prediction and scores, mapped over partitions."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import BoolArray, IntArray
from qpmaxsum.cluster import calls
from qpmaxsum.estimators.decoding import decode_with_proofs, warn_of_gaps
from qpmaxsum.model.dataset import Dataset

# Prediction needs none of these, and they are as large as the training data.
_OF_TRAINING = ("working_set_", "_trained_on", "_history")


def predictor(estimator: Any) -> Any:
    check_is_fitted(estimator)
    light = copy.copy(estimator)
    for name in _OF_TRAINING:
        vars(light).pop(name, None)
    return light


def predict(estimator: Any, client: Any, parts: list, start: IntArray) -> Any:
    labels = _map(_labels, estimator, client, parts, start)
    is_list = isinstance(labels[0], list)
    return [each for own in labels for each in own] if is_list else np.concatenate(labels)


def score(estimator: Any, client: Any, parts: list, start: IntArray) -> float:
    shares, sizes = zip(*_map(_share_right, estimator, client, parts, start), strict=True)
    return float(np.average(shares, weights=sizes))


def with_proofs(estimator: Any) -> tuple[Any, list[BoolArray]]:
    """A copy that notes which labelings it proves, as a worker's warnings would go unseen."""
    own, proofs = copy.copy(estimator), []

    def decode(data: Dataset, oracle: str) -> IntArray:
        labels, proved = decode_with_proofs(data, own._model, own._weights, oracle, 1)
        proofs.append(proved)
        return labels

    own._decode = decode
    return own, proofs


def _map(work: Callable, estimator: Any, client: Any, parts: list, start: IntArray) -> list:
    shared = {"work": work, "estimator": calls.ship(client, predictor(estimator))}
    asked = calls.submit_each(client, _on_worker, parts, start[:-1].tolist(), **shared)
    answers = calls.gather(client, asked)
    if proofs := [proved for _, own in answers for proved in own]:
        warn_of_gaps(np.concatenate(proofs), estimator.oracle, stacklevel=6)
    return [value for value, _ in answers]


def _on_worker(part: tuple[Any, Any], first: int, work: Callable, estimator: Any) -> tuple:
    own, proofs = with_proofs(estimator)
    with calls.counting_from(first):
        return work(own, *part), proofs


def _labels(estimator: Any, X: Any, y: Any) -> Any:
    return estimator.predict(X)


def _share_right(estimator: Any, X: Any, y: Any) -> tuple[float, int]:
    share = estimator.score(X, y)
    if hasattr(estimator, "problem"):
        return share, sum(sample.n_nodes for sample in X)
    return share, np.shape(X)[0]
