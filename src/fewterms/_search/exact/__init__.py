"""Recovering a law that the rows follow exactly."""
