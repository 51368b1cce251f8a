"""Whether the stated rates hold, by simulation: python -m benchmarks.claims --help."""
