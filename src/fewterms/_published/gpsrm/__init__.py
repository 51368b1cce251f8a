"""Genetic programming with structural risk minimisation (Chen and others, 2016)."""
