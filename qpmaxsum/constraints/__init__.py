"""Rows of the learning QP, the working set, and the families that supply rows."""
