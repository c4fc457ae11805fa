"""Posing one learning problem from partitions, of which the master sees only summaries."""

import copy
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from qpmaxsum._arrays import Array, IntArray
from qpmaxsum.cluster import calls
from qpmaxsum.cluster.separation import OnWorkers, Workers
from qpmaxsum.cluster.shard import Shard
from qpmaxsum.constraints.rows import Rows
from qpmaxsum.estimators.compatibility import check_cluster_combination, check_combination
from qpmaxsum.estimators.training import Training
from qpmaxsum.learning.algorithms.one_slack import with_one_slack
from qpmaxsum.learning.task import Task
from qpmaxsum.model.costs import balanced_weights, class_weights
from qpmaxsum.model.dataset import Batch, Dataset
from qpmaxsum.model.labels import as_label_array, find_classes
from qpmaxsum.model.parametrisation import Parametrisation


class _Survey(NamedTuple):
    """What the partitions must agree on. `n_edge_features` is None for one without edges."""

    classes: Array
    counts: IntArray
    n_edge_features: int | None
    nodes_per_row: int
    fitted: dict[str, Any]


class _Elsewhere(Dataset):
    """As many samples as the workers hold, with nothing in them."""

    @classmethod
    def of(cls, n_samples: int) -> "_Elsewhere":
        start, edges = np.zeros(n_samples + 1, dtype=np.int64), np.empty((0, 2), dtype=np.int64)
        return cls(np.empty((0, 0)), start, edges, start, start[:0], 0)

    def batches(self, model: Parametrisation) -> Iterator[Batch]:
        return iter(())


@dataclass(frozen=True)
class RemoteTraining(Training):
    workers: Workers = field(kw_only=True)
    digest: str = field(kw_only=True)

    def task(self, C: float, threads: int) -> Task:
        return replace(super().task(C, 1), soft=[OnWorkers(self.workers)])

    def one_slack_task(self, C: float) -> Task:
        """Each worker takes the mean of its own rows, so a round brings one row per partition."""
        task = self.task(C, 1)
        examples = replace(
            task.examples, C=np.add.reduceat(task.examples.C, self.workers.start[:-1])
        )
        soft = [OnWorkers(self.workers, one_slack=True)]
        return with_one_slack(replace(task, examples=examples, soft=soft))

    def fingerprint(self, one_slack: bool = False) -> str:
        return f"{self.digest} {one_slack}"

    def truth_of(self, example: int) -> IntArray:
        return self.workers.truth(example)

    def rival_of(self, rows: Rows, row: int) -> sparse.csr_array:
        return self.workers.rival(rows.example[row], rows.rival[[row]])

    def keep_rivals_of(self, rows: Rows) -> None:
        self.workers.release_rivals(rows)


def pose(svm: Any, client: Any, parts: list, start: IntArray) -> tuple[Training, Task]:
    check_cluster_combination(svm)
    firsts = start[:-1].tolist()
    # These options are sized by the label set, of which one partition may see only a part.
    plain = _with(svm, cost=None, class_weight=None, tied_unary=None, extra_constraints=None)
    asked = calls.submit_each(client, _survey, parts, firsts, svm=calls.ship(client, plain))
    surveys = calls.gather(client, asked)
    n_edge_features = _agreed_sizes(surveys, firsts)
    classes, weights = _agreed_labels(svm, surveys)

    settled = _with(svm, labels=classes, class_weight=weights, extra_constraints=None)
    shared = {"svm": calls.ship(client, settled), "n_edge_features": n_edge_features}
    shards = calls.submit_each(client, _shard, parts, firsts, **shared)
    outlines, digests = zip(
        *calls.gather(client, calls.submit_each(client, _outline, shards)), strict=True
    )
    whole = {
        "data": _Elsewhere.of(start[-1]),
        "classes": classes,
        "example_weights": np.concatenate([each.example_weights for each in outlines]),
        "extra": svm._extra(outlines[0]) if hasattr(svm, "extra_constraints") else None,
    }
    training = RemoteTraining(
        **vars(outlines[0]) | whole,
        workers=_continuing(svm, Workers(client, shards, start)),
        digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
    )
    check_combination(svm, training)
    vars(svm).pop("feature_names_in_", None)
    vars(svm).update(surveys[0].fitted)
    is_one_slack = svm.algorithm == "one_slack"
    return training, training.one_slack_task(svm.C) if is_one_slack else training.task(svm.C, 1)


def _with(svm: Any, **options: Any) -> Any:
    """An unfitted copy with those of the options that this kind of SVM has."""
    own = {name: value for name, value in options.items() if name in svm.get_params(deep=False)}
    return clone(svm).set_params(**own)


def _continuing(svm: Any, workers: Workers) -> Workers:
    """A warm start may keep the last fit's rows, which name their rivals by round."""
    # Round 0 is always that of zero weights, which a checkpoint's trial round repeats.
    workers.rounds = int(bool(svm.warm_start))
    if svm.warm_start and hasattr(svm, "working_set_"):
        workers.rounds += svm.working_set_._rows.rival.shape[1]
        last = getattr(getattr(svm, "_trained_on", [None])[0], "workers", None)
        if last and last.client is workers.client and np.array_equal(last.start, workers.start):
            workers.rounds = max(workers.rounds, last.rounds)
            workers.receipts = dict(last.receipts)
    return workers


def _agreed_sizes(surveys: list[_Survey], firsts: list[int]) -> int | None:
    """The number of edge features, once all partitions are seen to have the same sizes."""
    known: dict[str, Any] = {}
    for survey, first in zip(surveys, firsts, strict=True):
        names = survey.fitted.get("feature_names_in_")
        sizes = {
            "features": survey.fitted["n_features_in_"],
            "as its columns": None if names is None else list(names),
            "labels": survey.nodes_per_row,
            "edge features": survey.n_edge_features,
        }
        for name, size in sizes.items():
            if size is not None and known.setdefault(name, size) != size:
                raise ValueError(
                    f"sample {first}: its partition has {size} {name}, "
                    f"but an earlier one has {known[name]}"
                )
    return known.get("edge features")


def _agreed_labels(svm: Any, surveys: list[_Survey]) -> tuple[Array, dict[Any, float] | None]:
    """The label set, and each label's weight."""
    counts: Counter[Any] = Counter()
    for survey in surveys:
        counts.update(dict(zip(survey.classes.tolist(), survey.counts.tolist(), strict=True)))
    if not hasattr(svm, "labels"):
        # A partition whose labels are all on cannot tell whether off is 0 or −1.
        with_off = [survey.classes for survey in surveys if survey.counts[0]] or [
            surveys[0].classes
        ]
        if len(names := {tuple(classes.tolist()) for classes in with_off}) > 1:
            raise ValueError(f"the partitions differ in their values for off and on: {names}")
        return with_off[0], None
    seen = as_label_array(list(counts))
    if seen.dtype != object:
        seen = np.concatenate([survey.classes for survey in surveys])
    classes = find_classes(seen, svm.labels)
    if isinstance(svm.class_weight, str) and svm.class_weight == "balanced":
        weights = balanced_weights(np.array([counts[label] for label in classes.tolist()]))
    else:
        weights = class_weights(svm.class_weight, classes, np.empty(0, dtype=np.int64))
    return classes, dict(zip(classes.tolist(), weights, strict=True))


def _survey(part: tuple[Any, Any], first: int, svm: Any) -> _Survey:
    svm = copy.copy(svm)
    with calls.counting_from(first):
        training = svm._training(*part)
    data, classes = training.data, training.classes
    return _Survey(
        classes,
        np.bincount(training.truth, minlength=len(classes)),
        data.n_edge_features if len(data.edges) else None,
        data.nodes_per_row,
        {name: value for name, value in vars(svm).items() if name.endswith("_")},
    )


def _shard(part: tuple[Any, Any], first: int, svm: Any, n_edge_features: int | None) -> Shard:
    with calls.counting_from(first):
        training = copy.copy(svm)._training(*part)
    if n_edge_features is not None:
        data = replace(training.data, n_edge_features=n_edge_features)
        model = replace(training.model, n_edge_features=n_edge_features)
        training = replace(training, data=data, model=model)
    return Shard(training, first)


def _outline(shard: Shard) -> tuple[Training, str]:
    """The training without its samples, and their fingerprint."""
    training = shard.training
    weights = np.full(training.data.n_samples, training.example_weights, dtype=float)
    bare = replace(
        training, data=_Elsewhere.of(0), truth=training.truth[:0], example_weights=weights
    )
    return bare, training.fingerprint()
