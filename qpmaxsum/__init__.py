"""Max-sum classifiers as explicit cvxpy models, with a checkable bound on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qpmaxsum import cluster, datasets, duals, formulations, io, plot, study
    from qpmaxsum._bounded import Bounded
    from qpmaxsum.estimators.crf import MaxSumCRF
    from qpmaxsum.estimators.multiclass import MulticlassSVM
    from qpmaxsum.estimators.multilabel import MultilabelSVM
    from qpmaxsum.estimators.online import MaxSumOnline
    from qpmaxsum.estimators.perceptron import Consistency, MaxSumPerceptron
    from qpmaxsum.estimators.structured import StructuredSVM
    from qpmaxsum.estimators.svm import MaxSumSVM
    from qpmaxsum.families.callback_structure import CallbackStructure
    from qpmaxsum.families.cvxpy_structure import CvxpyStructure, Outputs
    from qpmaxsum.io.saving import load, save
    from qpmaxsum.io.uai import read_uai, write_uai
    from qpmaxsum.maxsum.problem import MaxSumProblem
    from qpmaxsum.model.samples import Sample
    from qpmaxsum.oracles.confidence import k_best, margins, max_marginals
    from qpmaxsum.oracles.solve import OpenGapWarning, Solution, solve
    from qpmaxsum.qp.driver import cutting_plane
    from qpmaxsum.qp.family import HardFamily, Separation, SoftFamily
    from qpmaxsum.qp.problem import LearningProblem
    from qpmaxsum.qp.rounds import Round
    from qpmaxsum.qp.rows import Rows
    from qpmaxsum.qp.working_set import WorkingSet

__all__ = [
    "Bounded",
    "CallbackStructure",
    "Consistency",
    "CvxpyStructure",
    "HardFamily",
    "LearningProblem",
    "MaxSumCRF",
    "MaxSumOnline",
    "MaxSumPerceptron",
    "MaxSumProblem",
    "MaxSumSVM",
    "MulticlassSVM",
    "MultilabelSVM",
    "OpenGapWarning",
    "Outputs",
    "Round",
    "Rows",
    "Sample",
    "Separation",
    "SoftFamily",
    "Solution",
    "StructuredSVM",
    "WorkingSet",
    "cluster",
    "cutting_plane",
    "datasets",
    "duals",
    "formulations",
    "io",
    "k_best",
    "load",
    "margins",
    "max_marginals",
    "plot",
    "read_uai",
    "save",
    "solve",
    "study",
    "write_uai",
]

# Names load on first use: cvxpy, numba and scikit-learn each take about a second to import.
_HOMES = {
    "Bounded": "_bounded",
    "CallbackStructure": "families.callback_structure",
    "CvxpyStructure": "families.cvxpy_structure",
    "Outputs": "families.cvxpy_structure",
    "StructuredSVM": "estimators.structured",
    "LearningProblem": "qp.problem",
    "cutting_plane": "qp.driver",
    "HardFamily": "qp.family",
    "SoftFamily": "qp.family",
    "Separation": "qp.family",
    "Rows": "qp.rows",
    "Consistency": "estimators.perceptron",
    "MaxSumCRF": "estimators.crf",
    "MaxSumOnline": "estimators.online",
    "MaxSumPerceptron": "estimators.perceptron",
    "MaxSumProblem": "maxsum.problem",
    "MaxSumSVM": "estimators.svm",
    "MulticlassSVM": "estimators.multiclass",
    "MultilabelSVM": "estimators.multilabel",
    "OpenGapWarning": "oracles.solve",
    "Round": "qp.rounds",
    "Sample": "model.samples",
    "Solution": "oracles.solve",
    "WorkingSet": "qp.working_set",
    "k_best": "oracles.confidence",
    "load": "io.saving",
    "margins": "oracles.confidence",
    "max_marginals": "oracles.confidence",
    "read_uai": "io.uai",
    "save": "io.saving",
    "solve": "oracles.solve",
    "write_uai": "io.uai",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
