"""Judging forms, whoever proposed them: their evidence, their average and their ranking."""
