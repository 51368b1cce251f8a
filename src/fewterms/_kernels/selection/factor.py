"""What a model is scored with: a Cholesky factor, its terms' owners, and the rows if need be.

The factor is of a Gram matrix that has one extra, last row: each column's product with the target.
The prior on a model's size counts owners, so a second way for a column to act costs less than a
new column does.

Where a row's log-likelihood is y*eta - b(eta), a model is refitted on the rows, and expanded to
second order there. In that quadratic, adding columns gives their score statistic and removing them
their Wald statistic. A cumulant gives b with the mean and the variance, for NumPy or for lanes.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.jit import inlined_routine, routine, shared_routine
from fewterms._kernels.rows import Rule, assign, dot, row_map, row_sum, row_switch

# Added to every diagonal, relatively, so that a redundant column is harmless.
_JITTER = 1e-13


def _softplus(eta: Any) -> tuple[Any, Any, Any]:
    # Arranged so that neither tail overflows.
    tail = np.exp(-np.abs(eta))
    likelier = 1 / (1 + tail)
    mean = np.where(eta >= 0, likelier, tail * likelier)
    return np.maximum(eta, 0.0) - np.log(likelier), mean, tail * likelier * likelier


def _exponential(eta: Any) -> tuple[Any, Any, Any]:
    mean = np.exp(eta)
    return mean, mean, mean


CUMULANTS = {"softplus": _softplus, "exponential": _exponential}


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


class Ownership(NamedTuple):
    """Empty where every term is its own owner."""

    owners: Ints  # [column, 2]: terms. Term 0 stands for none.
    costs: Floats  # of each column, on top of its owners'
    seen: Bools  # scratch space for each term, all False between calls


@shared_routine
def tally(ownership: Ownership, factor: Cholesky) -> tuple[int, float]:
    """How many owners the factor's columns have, and what they cost."""
    owners, costs, seen = ownership
    count, cost = 0, 0.0
    for position in range(factor.size[0]):
        column = factor.columns[position]
        cost += costs[column]
        for side in range(2):
            owner = owners[column, side]
            if owner and not seen[owner]:
                seen[owner] = True
                count += 1
    for position in range(factor.size[0]):
        for side in range(2):
            seen[owners[factor.columns[position], side]] = False
    return count, cost


@inlined_routine
def holds_a_shape_of(ownership: Ownership, factor: Cholesky, owner: int) -> bool:
    for position in range(factor.size[0] if len(ownership.costs) else 0):
        column = factor.columns[position]
        is_owned = ownership.owners[column, 0] == owner or ownership.owners[column, 1] == owner
        if is_owned and ownership.costs[column] > 0:
            return True
    return False


class Rows(NamedTuple):
    """Empty where the Gram matrix never changes. Rows of no weight fill the last vector."""

    cumulant: int  # its place among the CUMULANTS
    columns: Floats  # columns by rows; column 0 is all ones
    y: Floats
    weights: Floats
    null_intercept: float
    null_loss: float  # a loss is -2 times the log-likelihood, plus the ridge penalty
    scratch: Floats  # two rows


class Expansion(NamedTuple):
    total: Floats  # one element: the quadratic's loss when all coefficients are zero
    curvature: Floats
    response: Floats  # the working response times the curvature


def _expanded(cumulants: Rule, eta: Any, y: Any, weight: Any) -> tuple[Any, Any, Any]:
    """Each row's curvature, response and loss."""
    cumulant, mean, variance = cumulants(eta)
    return (
        weight * variance,
        weight * (variance * eta + y - mean),
        2 * weight * (cumulant - y * eta),
    )


_expand = row_switch(dict(enumerate(partial(_expanded, each) for each in CUMULANTS.values())))
_add_multiple = row_map(lambda total, factor, column: total + factor * column)
_sum = row_sum(lambda values: values)
_weighted_dot = row_sum(lambda weight, a, b: weight * a * b)
_rise_at_zero = row_sum(lambda eta, curvature, response: eta * (2 * response - curvature * eta))


@shared_routine
def fill_entry(rows: Rows, expansion: Expansion, gram: Floats, first: int, second: int) -> None:
    total = _weighted_dot((expansion.curvature, rows.columns[first], rows.columns[second]))
    gram[first, second] = gram[second, first] = total


@shared_routine
def fill_column(
    rows: Rows, expansion: Expansion, gram: Floats, factor: Cholesky, column: int
) -> None:
    """Compute the entries of the Gram matrix that appending this column reads."""
    for position in range(factor.size[0]):
        fill_entry(rows, expansion, gram, factor.columns[position], column)
    fill_entry(rows, expansion, gram, column, column)
    gram[len(gram) - 1, column] = dot((expansion.response, rows.columns[column]))


@routine
def expand_at(rows: Rows, expansion: Expansion, factor: Cholesky, coefficients: Floats) -> float:
    """Move the expansion to these coefficients, and return -2 times the log-likelihood there."""
    eta, losses = rows.scratch[0], rows.scratch[1]
    total, curvature, response = expansion
    assign((eta,), (coefficients[0],))
    for position in range(1, factor.size[0]):
        column = rows.columns[factor.columns[position]]
        _add_multiple((eta,), (eta, coefficients[position], column))
    _expand(rows.cumulant, (curvature, response, losses), (eta, rows.y, rows.weights))
    loss = _sum((losses,))
    total[0] = loss + _rise_at_zero((eta, curvature, response))
    return loss
