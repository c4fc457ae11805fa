"""Solvers on the standard form, as a user would write them."""

import time

import numpy as np
import qpsolvers
from scipy import sparse
from scipy.sparse.linalg import splu


def through_qpsolvers(qp, tolerance, time_limit, start, report, solver="clarabel"):
    parts = [part if part.shape[0] else None for part in (qp.G, qp.h, qp.A, qp.b)]
    G, h, A, b = (sparse.csc_matrix(each) if sparse.issparse(each) else each for each in parts)
    problem = qpsolvers.Problem(sparse.csc_matrix(qp.P), qp.q, G, h, A, b, qp.lb, qp.ub)
    found = qpsolvers.solve_problem(problem, solver)
    return found.x, found.z, found.y


def admm(qp, tolerance, time_limit, start, report):
    deadline = time.monotonic() + time_limit
    n, m, p = len(qp.q), len(qp.h), len(qp.b)
    M = sparse.vstack([qp.G, qp.A, sparse.eye_array(n)], format="csr")
    low, high = np.r_[np.full(m, -np.inf), qp.b, qp.lb], np.r_[qp.h, qp.b, qp.ub]
    rho = np.where(np.isinf(low) & np.isinf(high), 1e-6, 1.0)
    x, z, y = start or (np.zeros(n), np.zeros(m), np.zeros(p))
    u, v = np.r_[z, y, np.zeros(n)], np.clip(M @ x, low, high)
    solve = splu((qp.P + M.T @ sparse.diags_array(rho) @ M).tocsc()).solve
    while time.monotonic() < deadline:
        x = solve(M.T @ (rho * v - u) - qp.q)
        v = np.clip(M @ x + u / rho, low, high)
        u += rho * (M @ x - v)
        report(x, u[:m], u[m : m + p])
        if max(abs(M @ x - v).max(), abs(qp.P @ x + qp.q + M.T @ u).max()) < tolerance:
            break
    return x, u[:m], u[m : m + p]
