"""Calling solvers, and checking what they return."""
