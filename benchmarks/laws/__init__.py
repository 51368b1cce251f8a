"""Recovering exact laws: python -m benchmarks.laws --help."""
