"""One random max-sum problem, one oracle, and the quality of every labeling."""

import numpy as np

import qpmaxsum as qm
from benchmarks.soundness.watching import Outcome
from qpmaxsum._arrays import Array
from tests.problems import Case, random_case

ORACLES = ("auto", "exhaustive", "tree", "mincut", "trws", "lp", "milp", "search")
# Shares of the sum of all factors' largest qualities, and of the qualities of one labeling.
ROUNDING, OPTIMAL = 1e-13, 1e-9


def check(rng: np.random.Generator, number: int) -> Outcome:
    oracle = ORACLES[number % len(ORACLES)]
    case = draw(rng, oracle)
    qualities = every_quality(case)
    try:
        solution = qm.solve(case.problem, oracle, time_limit=0 if rng.random() < 0.05 else None)
    except ValueError as error:
        if "no allowed labeling" not in str(error):
            raise
        fault = "an allowed labeling was denied" if qualities.max() > -np.inf else None
        return Outcome(oracle, "infeasible", fault)
    status = "optimal" if solution.is_optimal else "open"
    return Outcome(oracle, status, fault_of(solution, case, qualities))


def draw(rng: np.random.Generator, oracle: str) -> Case:
    case = random_case(
        rng.integers(2**63),
        forest=oracle == "tree" or rng.random() < 0.1,
        supermodular=oracle == "mincut" or rng.random() < 0.15,
        ties=rng.random() < 0.4,
        forbid=rng.choice([0, 0, 0.1, 0.3]),
        scale=10.0 ** rng.integers(-8, 9),
        max_nodes=7,
    )
    twist = rng.choice(["none", "zero", "duplicate", "own scales", "offset", "near ties"])
    for factors in case.unary, case.tables:
        for index, factor in enumerate(factors):
            if rng.random() < 0.5:
                # Noise would cost a table its supermodularity.
                smooth = oracle == "mincut" and factor.ndim == 2
                factors[index] = _twisted(factor, twist, case.scale, smooth, rng)
    return case


def _twisted(
    factor: Array, twist: str, scale: float, smooth: bool, rng: np.random.Generator
) -> Array:
    if twist == "zero":
        return np.zeros_like(factor)
    if twist == "duplicate":
        return factor[np.sort(rng.integers(len(factor), size=len(factor)))]
    if twist == "own scales":
        return factor / scale * 10.0 ** rng.integers(-8, 9)
    if twist == "offset":
        return factor + scale * rng.choice([-1, 1]) * 10.0 ** rng.integers(9)
    if twist == "near ties" and not smooth:
        return factor + scale * 10.0 ** rng.integers(-12, -4) * rng.normal(size=factor.shape)
    return factor


def every_quality(case: Case) -> Array:
    """An array with an axis for each node."""
    labels = np.indices([len(q) for q in case.unary], sparse=True)
    return case.quality(labels)


def fault_of(solution: qm.Solution, case: Case, qualities: Array) -> str | None:
    optimum, attained = qualities.max(), qualities[tuple(solution.labels)]
    sizes = Case(list(map(_sizes, case.unary)), case.edges, list(map(_sizes, case.tables)))
    rounding = ROUNDING * sum(factor.max() for factor in (*sizes.unary, *sizes.tables))
    if not attained - rounding <= solution.value <= attained + rounding:
        return f"the value is {solution.value!r}, but the labeling has {attained!r}"
    if not solution.upper_bound >= optimum - rounding:
        return f"the bound {solution.upper_bound!r} is below the optimum {optimum!r}"
    allowed = OPTIMAL * sizes.quality(solution.labels) + rounding
    if solution.is_optimal and not (attained > -np.inf and attained >= optimum - allowed):
        return f"{attained!r} is called optimal, but the optimum is {optimum!r}"
    return None


def _sizes(factor: Array) -> Array:
    return np.where(factor > -np.inf, np.abs(factor), 0)
