"""Graphs, max-sum problems, their transformations and their structure."""
