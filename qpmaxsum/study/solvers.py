"""The contestants of a study, and how each is asked for a tolerance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import signature
from typing import Any

import cvxpy as cp

from qpmaxsum._checks import check_positive
from qpmaxsum.learners.catalogue import LEARNERS
from qpmaxsum.oracles.catalogue import ORACLES
from qpmaxsum.solvers.call import accuracy_options, installed_solvers, time_limit_options
from qpmaxsum.study.names import check_name, listed, spelled

HIGHS_LP = {"HIGHS-SIMPLEX": "simplex", "HIGHS-IPM": "ipm"}
HIGHS_QP = "HIGHS-QP"
LP_ONLY = (*HIGHS_LP, "SCIPY", "GLPK", "GLPK_MI", "GLOP", "CBC", "PDLP")
CVXPY_METHODS = tuple(sorted({*cp.settings.SOLVERS, *installed_solvers(), *HIGHS_LP, HIGHS_QP}))
LIKELIHOODS = {"crf_log": "log", "crf_softmax_margin": "softmax_margin"}
WARM_METHODS = ("HIGHS-WARM", "OSQP-WARM")
METHODS = (*CVXPY_METHODS, *WARM_METHODS, "native", *ORACLES, *LEARNERS, *LIKELIHOODS)

_ABSOLUTE_AND_RELATIVE = ("eps_abs", "eps_rel")
_SIMPLEX = ("primal_feasibility_tolerance", "dual_feasibility_tolerance")
_TOLERANCE_OPTIONS = {
    "CLARABEL": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
    "HIGHS": (*_SIMPLEX, "ipm_optimality_tolerance"),
    "OSQP": _ABSOLUTE_AND_RELATIVE,
    "SCIPY": _SIMPLEX,
    "SCS": _ABSOLUTE_AND_RELATIVE,
}
# The time limit is the same for all, which these solvers' own iteration limits are not.
_ITERATION_OPTION = {"OSQP": "max_iter", "SCS": "max_iters"}


@dataclass(frozen=True)
class Solver:
    """A method with its settings.

    Args:
        name: What the results call it.
        method: A cvxpy solver, "HIGHS-SIMPLEX", "HIGHS-IPM", "HIGHS-QP", an oracle, "native",
            "auto", an `algorithm` of `MaxSumSVM`, "crf_log" or "crf_softmax_margin".
            By default it is `name`. Or your own `function(model, tolerance)`, which
            returns an object with the `status`, `primal` and `dual` of a `formulations.Result`.
            For "labeling" it gets the problem, and returns the `labels`, `upper_bound` and
            `is_optimal` of a `Solution`. A `function(problem)` with one argument is an oracle,
            as `solve` takes it. "HIGHS-WARM" and "OSQP-WARM" are masters for "cutting_plane".
        options: Options for a cvxpy solver. They override those that the tolerance sets.
        tolerance: What to ask of this solver, in place of the study's `tolerances`.
        formulations: The only formulations to run it on. A function with two arguments runs on
            "labeling" only if that is listed here.
    """

    name: str
    method: str | Callable[..., Any] | None = None
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float | None = None
    formulations: Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_name("a solver's name", self.name)
        method = self.name if self.method is None else self.method
        if not callable(method):
            object.__setattr__(self, "method", spelled("solver", method, METHODS))
        if not isinstance(self.options, Mapping):
            raise ValueError(f"the options of {self.name!r} must map names to values")
        if self.options and self.method not in CVXPY_METHODS:
            raise ValueError(f"solver {self.name!r} takes no options: only cvxpy's solvers do")
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance)
        if self.formulations is not None:
            object.__setattr__(self, "formulations", listed("formulations", self.formulations))


def every_solver() -> list[str]:
    """All that are installed, with HiGHS once for each of its methods."""
    others = sorted(set(installed_solvers()) - {"HIGHS"})
    oracles = [name for name in ORACLES if name != "auto"]
    return ["auto", *HIGHS_LP, HIGHS_QP, *others, "native", *oracles, *LEARNERS, *LIKELIHOODS]


def cvxpy_name(method: object) -> str:
    return "HIGHS" if method in (*HIGHS_LP, HIGHS_QP) else str(method)


def is_oracle_function(method: Any) -> bool:
    """Whether it is a function that can be called with one argument alone, and not with two."""
    try:
        signature(method).bind(None, None)
    except (TypeError, ValueError) as error:
        return callable(method) and isinstance(error, TypeError)
    return False


def is_missing(method: object) -> bool:
    return method in CVXPY_METHODS and cvxpy_name(method) not in installed_solvers()


def takes_tolerance(method: object) -> bool:
    """Whether the study knows how to ask for one when it hands over a model."""
    return callable(method) or method == "auto" or cvxpy_name(method) in _TOLERANCE_OPTIONS


def options_for(
    method: str, given: Mapping[str, Any], tolerance: float | None, deadline: float
) -> dict[str, Any]:
    """cvxpy's options for one call."""
    name = cvxpy_name(method)
    options = accuracy_options(name, tolerance or 0.0)
    options |= dict.fromkeys(_TOLERANCE_OPTIONS.get(name, ()), tolerance)
    if name == "SCIPY":
        options = {"scipy_options": {**options, "method": "highs"}}
    if name in _ITERATION_OPTION:
        options[_ITERATION_OPTION[name]] = 10**9
    options |= time_limit_options(name, deadline) | dict(given)
    if method in HIGHS_LP:
        options["highs_options"] = {"solver": HIGHS_LP[method], **given.get("highs_options", {})}
    return options
