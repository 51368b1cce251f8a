"""Fits of a known formula: accuracy, the coverage of intervals, and time."""
