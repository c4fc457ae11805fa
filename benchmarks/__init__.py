"""Measurements on real data, beside peers. `python -m benchmarks --help` lists them."""
