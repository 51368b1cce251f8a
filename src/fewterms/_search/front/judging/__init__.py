"""Choosing among the forms that were proposed."""
