"""Checking the arguments of `fit`, and the settings that depend on the table."""
