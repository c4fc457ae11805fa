"""What the estimators on lists of samples share, however they learn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpmaxsum._arrays import Array, BoolArray, FloatArray, unmasked
from qpmaxsum._checks import check_choice
from qpmaxsum.estimators.fitted import Fitted, Recorded
from qpmaxsum.estimators.graph_training import CONSTRAINTS, GraphTrainingSet, RowOptions
from qpmaxsum.estimators.layouts import GraphLayout
from qpmaxsum.estimators.model import MaxSumModel, Score
from qpmaxsum.estimators.training_set import example_weights
from qpmaxsum.maxsum.problem import MaxSumProblem
from qpmaxsum.model.costs import class_weights, cost_matrix, label_totals
from qpmaxsum.model.dataset import Dataset
from qpmaxsum.model.features import with_constant
from qpmaxsum.model.labels import encode, find_classes, flatten_labels
from qpmaxsum.model.packing import ColumnNames, as_samples, pack
from qpmaxsum.model.parametrisation import TYINGS
from qpmaxsum.model.samples import Sample


class GraphClassifier(MaxSumModel):
    """Reads samples and labels, and predicts by solving each sample's max-sum problem."""

    constraint: str | None = None
    cost: ArrayLike | None = None
    class_weight: Mapping[Any, float] | str | None = None
    tied_unary: ArrayLike | None = None
    pairwise: str | None
    labels: Sequence[Any] | None
    oracle: Any
    edge_feature_names_in_ = Recorded()

    @property
    def _row_options(self) -> RowOptions:
        return RowOptions(self.constraint, self._option("oracle"))

    def _read_graphs(
        self, X: Any, y: Any, sample_weight: FloatArray | None = None, like: Any = None
    ) -> GraphTrainingSet:
        """With the record of an earlier fit as `like`, the features and labels must be its own."""
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_choice("pairwise", self.pairwise, TYINGS)
        samples, options = as_samples(X), self._row_options
        widths = like and (like.n_features_in, like.model.n_edge_features)
        names = ColumnNames.of_model(like) if like else ColumnNames.of_samples(samples)
        data = pack(
            samples, self.fit_intercept, self._needs_nonnegative_edges, widths, like and names
        )
        flat = flatten_labels(y, samples)
        classes = like.classes if like else find_classes(flat, self.labels)
        truth, n_features = encode(flat, classes, data.node_start), samples[0].features.shape[1]
        has_potentials = self.constraint == "strictly_trivial" and self.pairwise is not None
        model = replace(
            data.parametrisation(len(classes), self.pairwise),
            unary_groups=self._unary_groups(len(classes), n_features),
            n_potentials=2 * len(data.edges) * len(classes) * has_potentials,
        )
        options.check(model)
        weights, cost = (
            example_weights(sample_weight, len(samples)),
            cost_matrix(self.cost, classes),
        )
        if self.class_weight is not None:
            totals = label_totals(truth, data.node_start, weights, len(classes))
            cost = class_weights(self.class_weight, classes, totals)[:, None] * cost
        inputs = Fitted(
            has_intercept=bool(self.fit_intercept),
            classes=classes,
            n_features_in=n_features,
            **names.fields(),
        )
        layout, shapes = GraphLayout(model, inputs), tuple(sample.shape for sample in samples)
        return GraphTrainingSet(layout, data, truth, cost, weights, options, shapes=shapes)

    def _unary_groups(self, n_labels: int, n_features: int) -> tuple[int, ...]:
        if self.tied_unary is None:
            return ()
        groups = unmasked(self.tied_unary, "tied_unary")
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
        return self._record.weights.tables

    def predict(self, X: Sequence[Sample]) -> list[Array]:
        """Each sample's best labeling, in the sample's shape and the training labels' type.

        Warns:
            OpenGapWarning: If the oracle could not prove some labeling optimal.
        """
        return self._predictions(X)

    def score(self, X: Sequence[Sample], y: Sequence[ArrayLike] | Array | None = None) -> float:
        """The share of all nodes that are labelled right."""
        return self._mean_score(X, y)

    def problem(self, sample: Sample) -> MaxSumProblem:
        """The max-sum problem that prediction solves. Its label k is `classes_[k]`."""
        [batch] = self._pack(as_samples([sample])).batches(self._record.model)
        unary, tables = batch.qualities(self._record.weights.current())
        tables = batch.graphs.written_out(tables.copy(), "problem(sample)")
        problem = MaxSumProblem._from_flat(batch.graphs.unmixed, unary, tables)
        problem._classes = self.classes_.tolist()
        return problem

    def _predict(self, X: Any) -> tuple[list[Array], BoolArray]:
        samples = as_samples(X)
        data = self._pack(samples)
        codes, proved = self._decode(data)
        labels = np.split(self.classes_[codes], data.node_start[1:-1])
        return [own.reshape(s.shape) for own, s in zip(labels, samples, strict=True)], proved

    def _score(self, X: Any, y: Any) -> Score:
        samples = as_samples(X)
        data, truth = self._pack(samples), flatten_labels(y, samples)
        codes, proved = self._decode(data)
        return Score(float(np.mean(self.classes_[codes] == truth)), len(truth), proved)

    def _pack(self, samples: list[Sample]) -> Dataset:
        fitted = self._record
        widths, names = (
            (fitted.n_features_in, fitted.model.n_edge_features),
            ColumnNames.of_model(fitted),
        )
        data = pack(samples, False, self._needs_nonnegative_edges, widths, names)
        features = self._through_kernel(data.features)
        return replace(data, features=with_constant(features) if fitted.has_intercept else features)
