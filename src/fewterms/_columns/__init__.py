"""A frame's columns, from any library, as numbers."""
