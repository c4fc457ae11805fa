"""Writing a linear or quadratic model as MPS.

cvxpy's own writer negates a maximised objective, drops its constant and misnames the entries of
matrices. So only the coefficients come from cvxpy, and HiGHS writes the file.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cvxpy as cp
import highspy
import numpy as np
from scipy import sparse


def write_mps(problem: cp.Problem, constraints: Mapping[str, cp.Constraint], path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    if highs.passModel(_highs_model(problem, constraints)) == highspy.HighsStatus.kError:
        raise ValueError("the model has a coefficient that is too large for MPS: scale its data")
    # HiGHS takes the format from the name, and a failed write must not cost an existing file.
    with TemporaryDirectory(dir=path.parent) as scratch:
        written = Path(scratch, "model.mps")
        if highs.writeModel(str(written)) == highspy.HighsStatus.kError:
            raise OSError(f"could not write {path}")
        written.replace(path)


def _highs_model(problem: cp.Problem, constraints: Mapping[str, cp.Constraint]) -> Any:
    program = _matrix_form(problem)
    is_quadratic = program.P is not None
    *hessian, costs, constant, matrix, shift = program.apply_parameters(quad_obj=is_quadratic)
    # cvxpy's form minimises, subject to matrix @ x + shift = 0 in the first rows and ≥ 0 below.
    sign = -1 if isinstance(problem.objective, cp.Maximize) else 1
    model = highspy.HighsModel()
    lp = model.lp_
    lp.model_name_ = "qpmaxsum"
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.sense_ = highspy.ObjSense.kMaximize if sign < 0 else highspy.ObjSense.kMinimize
    lp.col_cost_, lp.offset_ = sign * costs, sign * float(constant)
    lp.row_lower_ = -shift
    lp.row_upper_ = np.where(np.arange(len(shift)) < program.cone_dims.zero, -shift, np.inf)
    _fill(lp.a_matrix_, matrix)
    _set_domains(lp, program)
    if is_quadratic:
        model.hessian_.dim_ = lp.num_col_
        _fill(model.hessian_, sparse.tril(sign * (hessian[0] + hessian[0].T) / 2))

    columns = sorted(program.variables, key=lambda variable: program.var_id_to_col[variable.id])
    own = {variable.name() for variable in problem.variables()}
    lp.col_names_ = _entry_names(
        (v.name() if v.name() in own else "auxiliary", v.shape) for v in columns
    )
    named = {constraint.id: name for name, constraint in constraints.items()}
    lp.row_names_ = _entry_names(
        (named.get(c.id, "definition"), c.shape) for c in program.constraints
    )
    return model


def _matrix_form(problem: cp.Problem) -> Any:
    if not problem.is_qp():
        raise ValueError("MPS holds linear and convex quadratic programs, and this is neither")
    # HiGHS solves no integer QP, so cvxpy will not prepare one for it.
    try:
        # The backend is named because what the default one returns differs between versions.
        return problem.get_problem_data(cp.HIGHS, canon_backend="SCIPY")[0]["param_prob"]
    except cp.SolverError as error:
        raise ValueError(f"this model cannot be written as MPS: {error}") from None


def _fill(target: Any, matrix: sparse.sparray) -> None:
    by_column = sparse.csc_array(matrix)
    target.start_, target.index_ = by_column.indptr, by_column.indices
    target.value_ = by_column.data


def _set_domains(lp: Any, program: Any) -> None:
    free = np.full(lp.num_col_, np.inf)
    lower = -free if program.lower_bounds is None else np.array(program.lower_bounds)
    upper = free if program.upper_bounds is None else np.array(program.upper_bounds)
    boolean = np.ravel(program.x.boolean_idx).astype(int)
    lower[boolean], upper[boolean] = np.maximum(lower[boolean], 0), np.minimum(upper[boolean], 1)
    lp.col_lower_, lp.col_upper_ = lower, upper
    if whole := {*boolean, *np.ravel(program.x.integer_idx)}:
        kinds = highspy.HighsVarType
        lp.integrality_ = [
            kinds.kInteger if column in whole else kinds.kContinuous for column in range(len(free))
        ]


def _entry_names(parts: Iterable[tuple[str, tuple[int, ...]]]) -> list[str]:
    """`name[i,j]` for each entry, in cvxpy's order, which is by columns."""
    names: list[str] = []
    uses: Counter[str] = Counter()
    for name, shape in parts:
        word = re.sub(r"\W", "_", name, flags=re.ASCII)
        uses[word] += 1
        word += f".{uses[word]}" if uses[word] > 1 else ""
        # A scalar gets brackets too, so that no name reads as a keyword of the format.
        indices = np.ndindex((shape or (1,))[::-1])
        names += (f"{word}[{','.join(map(str, index[::-1]))}]" for index in indices)
    return names
