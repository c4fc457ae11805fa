"""Families of rows for the QP: max-sum labelings, and output spaces that users describe."""
