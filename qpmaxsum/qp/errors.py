"""How a round can fail without any fault in its input."""


class SolverFailure(Exception):
    """A solver gave nothing to go on with. The fit ends with the status "solver_error"."""
