"""Cholesky factors of the small matrices that fitting needs. Only lower triangles are read."""

import math

from fewterms._common.arrays import Floats
from fewterms._kernels.jit import routine


@routine
def cholesky(matrix: Floats, factor: Floats, size: int, tolerance: float) -> int:
    """Factor the leading block, and return its rank.

    A column whose pivot is below `tolerance` times its diagonal depends on the earlier ones and
    is left out. The factor's diagonal holds reciprocals, and 0 for those columns.
    """
    rank = 0
    for row in range(size):
        pivot = matrix[row, row]
        for column in range(row):
            entry = matrix[row, column]
            for k in range(column):
                entry -= factor[row, k] * factor[column, k]
            entry *= factor[column, column]
            factor[row, column] = entry
            pivot -= entry * entry
        if pivot > tolerance * matrix[row, row]:
            factor[row, row] = 1.0 / math.sqrt(pivot)
            rank += 1
        else:
            factor[row, row] = 0.0
    return rank


@routine
def solve(factor: Floats, right: Floats, solution: Floats, size: int) -> None:
    """Solve the factored system; the unknowns of left-out columns are 0."""
    for row in range(size):
        entry = right[row]
        for k in range(row):
            entry -= factor[row, k] * solution[k]
        solution[row] = entry * factor[row, row]
    for row in range(size - 1, -1, -1):
        entry = solution[row]
        for k in range(row + 1, size):
            entry -= factor[k, row] * solution[k]
        solution[row] = entry * factor[row, row]
