"""Benchmarks of oodsim, and the tables that the docs generate from their results: `python -m benchmarks --help`."""
