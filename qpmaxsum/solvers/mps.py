"""Writing a linear or quadratic model as free MPS.

cvxpy's writer negates a maximised objective, drops its constant and misnames the entries of
matrices. HiGHS's drops tiny coefficients and makes huge ones infinite. So only the numbers come
from cvxpy, and the layout is HiGHS's.
"""

import gzip
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from qpmaxsum._arrays import BoolArray, FloatArray

# By default HiGHS drops a matrix entry up to the first, refuses one from the second, and takes any
# number from the third as infinite. Other readers have limits near these.
_TINY_ENTRY, _HUGE_ENTRY, _HUGE_NUMBER = 1e-9, 1e15, 1e20


@dataclass(frozen=True)
class _Program:
    """½ xᵀ hessian x + costs x + constant. Row i is (matrix x)_i = sides_i, or ≥ after the first
    `n_equations`. `hessian` holds the lower triangle."""

    maximises: bool
    hessian: sparse.csc_array
    costs: FloatArray
    constant: float
    matrix: sparse.csc_array
    sides: FloatArray
    n_equations: int
    lower: FloatArray
    upper: FloatArray
    is_integer: BoolArray
    columns: list[str]
    rows: list[str]


def write_mps(
    problem: cp.Problem, constraints: Mapping[str, cp.Constraint], path: Path, portable: bool
) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")
    program = _program(problem, constraints)
    _check_numbers(program)
    lines = _lines(_portable(program) if portable else program, portable)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    # A failed write must not cost an existing file.
    with TemporaryDirectory(dir=path.parent) as scratch:
        written = Path(scratch, path.name)
        with opener(written, "wt", encoding="ascii", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)
        written.replace(path)


def _program(problem: cp.Problem, constraints: Mapping[str, cp.Constraint]) -> _Program:
    form = _matrix_form(problem)
    *quadratic, costs, constant, matrix, shift = form.apply_parameters(quad_obj=form.P is not None)
    # cvxpy's form minimises, subject to matrix @ x + shift = 0 in the first rows and ≥ 0 below.
    sign, size = -1 if isinstance(problem.objective, cp.Maximize) else 1, len(costs)
    hessian = quadratic[0] if quadratic else sparse.csc_array((size, size))
    lower = np.full(size, -np.inf if form.lower_bounds is None else form.lower_bounds, float)
    upper = np.full(size, np.inf if form.upper_bounds is None else form.upper_bounds, float)
    boolean = np.ravel(form.x.boolean_idx).astype(int)
    lower[boolean], upper[boolean] = np.maximum(lower[boolean], 0), np.minimum(upper[boolean], 1)
    variables = sorted(form.variables, key=lambda variable: form.var_id_to_col[variable.id])
    own = {variable.name() for variable in problem.variables()}
    named = {constraint.id: name for name, constraint in constraints.items()}
    return _Program(
        maximises=sign < 0,
        hessian=_by_column(sparse.tril(sign * (hessian / 2 + hessian.T / 2))),
        costs=sign * costs,
        constant=sign * float(constant),
        matrix=_by_column(matrix),
        sides=-np.atleast_1d(shift),
        n_equations=form.cone_dims.zero,
        lower=lower,
        upper=upper,
        is_integer=np.isin(np.arange(size), [*boolean, *np.ravel(form.x.integer_idx)]),
        columns=_entry_names(
            (v.name() if v.name() in own else "auxiliary", v.shape) for v in variables
        ),
        rows=_entry_names((named.get(c.id, "definition"), c.shape) for c in form.constraints),
    )


def _matrix_form(problem: cp.Problem) -> Any:
    if not problem.is_qp():
        raise ValueError("MPS holds linear and convex quadratic programs, and this is neither")
    # HiGHS solves no integer QP, so cvxpy will not prepare one for it.
    try:
        # The backend is named because what the default one returns differs between versions.
        return problem.get_problem_data(cp.HIGHS, canon_backend="SCIPY")[0]["param_prob"]
    except cp.SolverError as error:
        raise ValueError(f"this model cannot be written as MPS: {error}") from None


def _by_column(matrix: sparse.sparray) -> sparse.csc_array:
    by_column = sparse.csc_array(matrix, copy=True)
    by_column.sum_duplicates()
    by_column.eliminate_zeros()
    return by_column


def _check_numbers(program: _Program) -> None:
    entries = np.abs(np.append(program.matrix.data, program.hessian.data))
    is_free = (program.sides == -np.inf) & (np.arange(len(program.sides)) >= program.n_equations)
    others = np.abs(np.concatenate([program.costs, [program.constant], program.sides[~is_free]]))
    if not (np.isfinite(entries).all() and np.isfinite(others).all()):
        raise ValueError("the model has a coefficient that is NaN or infinite, which MPS lacks")
    others = np.abs(np.concatenate([others, program.lower, program.upper]))
    risky = np.append(
        entries[(entries <= _TINY_ENTRY) | (entries >= _HUGE_ENTRY)],
        others[(others >= _HUGE_NUMBER) & (others < np.inf)],
    )
    if len(risky):
        warnings.warn(
            f"the file holds every coefficient exactly, but {len(risky):,} of them, such as "
            f"{risky[0]:g}, have sizes that solvers drop, refuse or read as infinite: "
            "scale the model's data, or write a forbidden choice as -inf",
            stacklevel=4,
        )


def _portable(program: _Program) -> _Program:
    """A minimisation whose constant is the cost of a column fixed at 1.

    CBC ignores OBJSENSE, GLPK refuses it, and the two read a constant with opposite signs.
    """
    sign, whole = -1 if program.maximises else 1, program.is_integer
    program = replace(
        program,
        maximises=False,
        hessian=sign * program.hessian,
        costs=sign * program.costs,
        constant=sign * program.constant,
        # GLPK refuses a fractional bound on an integer column.
        lower=np.where(whole, np.ceil(program.lower), program.lower),
        upper=np.where(whole, np.floor(program.upper), program.upper),
    )
    if not program.constant:
        return program
    return replace(
        program,
        costs=np.append(program.costs, program.constant),
        constant=0.0,
        matrix=sparse.hstack([program.matrix, sparse.csc_array((len(program.rows), 1))], "csc"),
        lower=np.append(program.lower, 1),
        upper=np.append(program.upper, 1),
        is_integer=np.append(whole, False),
        columns=[*program.columns, "constant"],
    )


def _lines(program: _Program, portable: bool) -> Iterator[str]:
    # Without the word, CBC guesses from each line's spacing whether the format is fixed.
    yield "NAME        qpmaxsum" + (" FREE" if portable else "")
    if program.maximises:
        yield "OBJSENSE\n  MAX"
    yield "ROWS\n N  Obj     "
    sides = program.sides.tolist()
    for index, (row, side) in enumerate(zip(program.rows, sides, strict=True)):
        kind = "E" if index < program.n_equations else "G" if side > -np.inf else "N"
        yield f" {kind}  {row:8}"
    yield "COLUMNS"
    yield from _column_lines(program)
    yield "RHS"
    for row, side in zip(["Obj", *program.rows], [-program.constant, *sides], strict=True):
        if side and side > -np.inf:
            yield _entry("RHS_V", row, side)
    if bounds := list(_bound_lines(program, portable)):
        yield from ["BOUNDS", *bounds]
    if program.hessian.nnz:
        yield "QUADOBJ"
        entries = program.hessian.tocoo()
        for row, column, value in zip(entries.row, entries.col, entries.data, strict=True):
            yield _entry(program.columns[column], program.columns[row], value)
    yield "ENDATA"


def _entry(first: str, second: str, value: float) -> str:
    return f"    {first:8}  {second:8}  {value + 0.0:.17g}"


def _column_lines(program: _Program) -> Iterator[str]:
    matrix, n_markers = program.matrix, 0
    start, rows, values = matrix.indptr.tolist(), matrix.indices.tolist(), matrix.data.tolist()

    def marker() -> str:
        kind = "INTEND" if n_markers % 2 else "INTORG"
        return f"    MARK{n_markers:04}  'MARKER'                 '{kind}'"

    for index, (column, cost) in enumerate(zip(program.columns, program.costs, strict=True)):
        if program.is_integer[index] != n_markers % 2:
            yield marker()
            n_markers += 1
        entries = range(start[index], start[index + 1])
        # A column exists only if it has a line.
        if cost or not entries:
            yield _entry(column, "Obj", cost)
        for entry in entries:
            yield _entry(column, program.rows[rows[entry]], values[entry])
    if n_markers % 2:
        yield marker()


def _bound_lines(program: _Program, portable: bool) -> Iterator[str]:
    domains = program.lower.tolist(), program.upper.tolist(), program.is_integer.tolist()
    for column, lower, upper, is_integer in zip(program.columns, *domains, strict=True):
        for kind, value in _bounds(lower, upper, is_integer, portable):
            yield f" {kind} BOUND     {column:8}" + ("" if value is None else f"  {value:.17g}")


def _bounds(
    lower: float, upper: float, is_integer: bool, portable: bool
) -> Iterator[tuple[str, float | None]]:
    if lower == upper:
        yield "FX", lower
    elif (lower, upper) == (-np.inf, np.inf):
        yield "FR", None
    elif is_integer and (lower, upper) == (0, 1):
        yield "BV", None
    else:
        below, above = ("LI", "UI") if is_integer and not portable else ("LO", "UP")
        if lower == -np.inf:
            yield "MI", None
        elif lower or (is_integer and upper == np.inf):
            yield below, lower
        if upper < np.inf:
            yield above, upper
        elif is_integer and portable:
            # GLPK takes an integer column without an upper bound as binary.
            yield "PL", None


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
