"""A Cholesky factor of the chosen columns' Gram matrix, updated one column at a time.

A Gram matrix here has one extra, last row: each column's product with the target. Nothing in this
file depends on the number of rows.
"""

import math
from typing import NamedTuple

from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.jit import inlined_routine, routine

# Added to every diagonal, relatively, so that a redundant column is harmless.
_JITTER = 1e-13


class Cholesky(NamedTuple):
    size: Ints  # one element: how many of the entries below are in use
    columns: Ints
    lower: Floats
    projection: Floats  # the target in the orthonormal basis that the factor defines


@inlined_routine
def append(factor: Cholesky, gram: Floats, ridge: float, column: int) -> None:
    """Add a column. Column 0 is the intercept, which has no ridge."""
    size, columns, lower, projection = factor
    last = size[0]
    jitter = _JITTER * gram[column, column] + 1e-300
    variance = gram[column, column] + jitter + (ridge if column else 0.0)
    covariance = gram[len(gram) - 1, column]
    for i in range(last):
        entry = gram[columns[i], column]
        for j in range(i):
            entry -= lower[i, j] * lower[last, j]
        # The reciprocal does not wait for the sum, which a division would.
        entry *= 1 / lower[i, i]
        lower[last, i] = entry
        variance -= entry * entry
        covariance -= entry * projection[i]
    lower[last, last] = math.sqrt(max(variance, jitter))
    projection[last] = covariance / lower[last, last]
    columns[last] = column
    size[0] = last + 1


@routine
def remove(factor: Cholesky, column: int) -> None:
    """Take out a column, and rotate the rows after it back into a triangle."""
    size, columns, lower, projection = factor
    last = size[0] - 1
    position = 0
    while columns[position] != column:
        position += 1
    for i in range(position, last):
        columns[i] = columns[i + 1]
        for j in range(i + 2):
            lower[i, j] = lower[i + 1, j]
    for j in range(position, last):
        length = math.sqrt(lower[j, j] ** 2 + lower[j, j + 1] ** 2)
        cos, sin = lower[j, j] / length, lower[j, j + 1] / length
        for i in range(j, last):
            left, right = lower[i, j], lower[i, j + 1]
            lower[i, j], lower[i, j + 1] = cos * left + sin * right, cos * right - sin * left
        left, right = projection[j], projection[j + 1]
        projection[j], projection[j + 1] = cos * left + sin * right, cos * right - sin * left
    size[0] = last


@routine
def copy_factor(source: Cholesky, target: Cholesky) -> None:
    target.size[0] = source.size[0]
    for i in range(source.size[0]):
        target.columns[i] = source.columns[i]
        target.projection[i] = source.projection[i]
        for j in range(i + 1):
            target.lower[i, j] = source.lower[i, j]


@inlined_routine
def explained(factor: Cholesky) -> float:
    """The sum of squares that the columns explain."""
    total = 0.0
    for i in range(factor.size[0]):
        total += factor.projection[i] ** 2
    return total


@inlined_routine
def log_determinant(factor: Cholesky, ridge: float) -> float:
    """log det(Gram + ridge), less log(ridge) for each column but the intercept."""
    total, product, scale = 0.0, factor.lower[0, 0] ** 2, 1 / ridge
    for i in range(1, factor.size[0]):
        product *= factor.lower[i, i] ** 2 * scale
        if product > 1e200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@routine
def solve(factor: Cholesky, coefficients: Floats) -> None:
    """The least-squares coefficients, in the order of `factor.columns`."""
    for i in range(factor.size[0] - 1, -1, -1):
        value = factor.projection[i]
        for j in range(i + 1, factor.size[0]):
            value -= factor.lower[j, i] * coefficients[j]
        coefficients[i] = value / factor.lower[i, i]
