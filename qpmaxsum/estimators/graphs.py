"""What the estimators on lists of samples share, however they learn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from qpmaxsum._arrays import Array, FloatArray
from qpmaxsum._checks import check_choice
from qpmaxsum.estimators.linear import LinearModel
from qpmaxsum.estimators.remote import also_remote
from qpmaxsum.estimators.training import CONSTRAINTS, Training
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.model.costs import class_weights, cost_matrix
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.features import with_constant
from qpmaxsum.model.labels import encode, find_classes, flatten_labels
from qpmaxsum.model.packing import ColumnNames, as_samples, pack
from qpmaxsum.model.parametrisation import TYINGS
from qpmaxsum.model.samples import Sample


class GraphClassifier(LinearModel):
    """Reads samples and labels, and predicts by solving each sample's max-sum problem."""

    constraint: str | None = None
    cost: ArrayLike | None = None
    class_weight: Mapping[Any, float] | str | None = None
    tied_unary: ArrayLike | None = None
    pairwise: str | None
    labels: Sequence[Any] | None
    oracle: str

    def _read(
        self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array, as_fitted: bool = False
    ) -> Training:
        """With `as_fitted`, the features and labels must be those of the last fit."""
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_choice("pairwise", self.pairwise, TYINGS)
        samples = as_samples(X)
        widths = (self.n_features_in_, self._model.n_edge_features) if as_fitted else None
        names = ColumnNames.of_model(self) if as_fitted else ColumnNames.of_samples(samples)
        data = pack(
            samples,
            self.fit_intercept,
            self._needs_nonnegative_edges,
            widths,
            names if as_fitted else None,
        )
        flat = flatten_labels(y, samples)
        classes = self.classes_ if as_fitted else find_classes(flat, self.labels)
        truth = encode(flat, classes, data.node_start)
        n_features = samples[0].features.shape[1]
        has_potentials = self.constraint == "strictly_trivial" and self.pairwise is not None
        model = replace(
            data.parametrisation(len(classes), self.pairwise),
            unary_groups=self._unary_groups(len(classes), n_features),
            n_potentials=2 * len(data.edges) * len(classes) * has_potentials,
        )
        weights = class_weights(self.class_weight, classes, truth)
        cost = weights[:, None] * cost_matrix(self.cost, classes)
        self.n_features_in_ = n_features
        for name in ColumnNames._fields:
            vars(self).pop(name, None)
        vars(self).update(names.attributes())
        return Training(data, truth, classes, model, cost, 1.0, self.constraint, self.oracle)

    def _unary_groups(self, n_labels: int, n_features: int) -> tuple[int, ...]:
        if self.tied_unary is None:
            return ()
        groups = np.asarray(self.tied_unary)
        if groups.shape != (n_labels, n_features) or groups.dtype.kind not in "biu":
            raise ValueError(
                f"tied_unary must be a ({n_labels}, {n_features}) array of whole numbers, "
                f"not a {groups.shape} array of {groups.dtype}"
            )
        if self.fit_intercept:
            groups = np.column_stack([groups, int(groups.max()) + 1 + np.arange(n_labels)])
        return tuple(groups.astype(int).ravel().tolist())

    @property
    def _needs_nonnegative_edges(self) -> bool:
        return self.constraint == "supermodular" and self.pairwise is not None

    @property
    def unary_coef_(self) -> FloatArray:
        """The (K, F) weights w_y of the node features."""
        return self._feature_weights()

    @property
    def intercept_(self) -> FloatArray:
        """Each label's constant quality."""
        return self._split_unary()[1]

    @property
    def pairwise_coef_(self) -> FloatArray:
        """The (edge features, K, K) tables W_f."""
        check_is_fitted(self)
        return self._weights.tables

    @also_remote
    def predict(self, X: Sequence[Sample]) -> list[Array]:
        """Each sample's best labeling, in the sample's shape and the training labels' type.

        Warns:
            OpenGapWarning: If the oracle could not prove some labeling optimal.
        """
        samples = as_samples(X)
        data = self._pack(samples)
        labels = np.split(self.classes_[self._decode(data, self.oracle)], data.node_start[1:-1])
        return [own.reshape(sample.shape) for own, sample in zip(labels, samples, strict=True)]

    @also_remote
    def score(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array | None = None) -> float:
        """The share of all nodes that are labelled right."""
        samples = as_samples(X)
        data, truth = self._pack(samples), flatten_labels(y, samples)
        return float(np.mean(self.classes_[self._decode(data, self.oracle)] == truth))

    def problem(self, sample: Sample) -> MaxSumProblem:
        """The max-sum problem that prediction solves. Its label k is `classes_[k]`."""
        [batch] = self._pack(as_samples([sample])).batches(self._model)
        unary, tables = batch.qualities(self._weights)
        tables = batch.graphs.written_out(tables.copy(), "problem(sample)")
        return MaxSumProblem._from_flat(batch.graphs.unmixed, unary, tables)

    def _pack(self, samples: list[Sample]) -> Dataset:
        check_is_fitted(self)
        widths = self.n_features_in_, self._model.n_edge_features
        data = pack(
            samples, False, self._needs_nonnegative_edges, widths, ColumnNames.of_model(self)
        )
        features = self._through_kernel(data.features)
        return replace(data, features=with_constant(features) if self._has_intercept else features)
