"""The field's scores for labelings, and scikit-learn's model selection on them."""

from qpmaxsum.metrics.scores import entity_f1, mean_iou
from qpmaxsum.metrics.selection import cross_val_predict, scorer

__all__ = ["cross_val_predict", "entity_f1", "mean_iou", "scorer"]
