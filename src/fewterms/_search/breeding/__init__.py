"""Breeding trees on error and size."""
