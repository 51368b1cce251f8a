"""Kernels of the search on error and size."""
