"""Proposers of forms: breeding, exact recovery, templates, groups and given formulas."""
