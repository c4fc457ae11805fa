"""Solvers of the QP on a working set."""
