"""Plots, and the writer of an account as one HTML page."""
