"""Starting the algorithm that an estimator names."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from qpmaxsum._arrays import FloatArray
from qpmaxsum.learning.algorithms import rounds
from qpmaxsum.learning.algorithms.exponentiated_gradient import exponentiated_gradient
from qpmaxsum.learning.algorithms.extragradient import extragradient
from qpmaxsum.learning.algorithms.frank_wolfe import frank_wolfe
from qpmaxsum.learning.algorithms.smo import smo
from qpmaxsum.learning.algorithms.subgradient import subgradient
from qpmaxsum.learning.certificate import Certificate, Round
from qpmaxsum.learning.choice import choose_master
from qpmaxsum.learning.driver import cutting_plane
from qpmaxsum.learning.task import Task

_WITHOUT_MASTER = {
    each.__name__: each
    for each in (frank_wolfe, subgradient, smo, exponentiated_gradient, extragradient)
}


def start(
    algorithm: str,
    task: Task,
    bounds: Certificate,
    solver: str,
    options: Mapping[str, Any] | None,
    random: np.random.Generator,
    guess: FloatArray | None,
) -> tuple[Iterator[Round], Callable[[], str]]:
    """The rounds, and a function that names the solver at work."""
    if algorithm in ("cutting_plane", "one_slack"):
        master = choose_master(task, solver, options, random)
        return cutting_plane(task, master, bounds, guess), lambda: master.name
    if algorithm == "compact":
        from qpmaxsum.learning.algorithms.compact import compact
        from qpmaxsum.solvers.call import solver_name

        name = solver_name("CLARABEL" if str(solver).lower() == "auto" else solver)
        steps = compact(task, bounds, name, options or {})
    else:
        name, steps = "native", _WITHOUT_MASTER[algorithm](task, bounds, random)
    return rounds.run(steps, task, bounds, guess), lambda: name
