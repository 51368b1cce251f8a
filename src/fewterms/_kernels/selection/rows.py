"""Everything that reads rows, for models whose log-likelihood is not a quadratic.

The log-likelihood is expanded to second order at the fitted model. In that quadratic, adding
columns gives their score statistic and removing them their Wald statistic.
"""

from typing import NamedTuple

from fewterms._arrays import Floats
from fewterms._kernels.jit import routine
from fewterms._kernels.selection.cumulants import cumulants
from fewterms._kernels.selection.factor import Cholesky


class Rows(NamedTuple):
    """Empty where the Gram matrix never changes."""

    cumulant: int
    columns: Floats  # columns by rows; column 0 is all ones
    y: Floats
    weights: Floats
    null_intercept: float
    null_loss: float  # a loss is -2 times the log-likelihood, plus the ridge penalty


class Expansion(NamedTuple):
    total: Floats  # one element: the quadratic's loss when all coefficients are zero
    curvature: Floats
    response: Floats  # the working response times the curvature


@routine
def fill_entry(rows: Rows, expansion: Expansion, gram: Floats, first: int, second: int) -> None:
    total = 0.0
    for i in range(len(rows.y)):
        total += expansion.curvature[i] * rows.columns[first, i] * rows.columns[second, i]
    gram[first, second] = gram[second, first] = total


@routine
def fill_column(
    rows: Rows, expansion: Expansion, gram: Floats, factor: Cholesky, column: int
) -> None:
    """Compute the entries of the Gram matrix that appending this column reads."""
    for position in range(factor.size[0]):
        fill_entry(rows, expansion, gram, factor.columns[position], column)
    square, product = 0.0, 0.0
    for i in range(len(rows.y)):
        square += expansion.curvature[i] * rows.columns[column, i] ** 2
        product += expansion.response[i] * rows.columns[column, i]
    gram[column, column], gram[len(gram) - 1, column] = square, product


@routine
def expand_at(rows: Rows, expansion: Expansion, factor: Cholesky, coefficients: Floats) -> float:
    """Move the expansion to these coefficients, and return -2 times the log-likelihood there."""
    linear = expansion.response
    for i in range(len(linear)):
        linear[i] = coefficients[0]
    for position in range(1, factor.size[0]):
        coefficient, column = coefficients[position], factor.columns[position]
        for i in range(len(linear)):
            linear[i] += coefficient * rows.columns[column, i]
    loss, rise = 0.0, 0.0
    for i in range(len(linear)):
        eta, weight = linear[i], rows.weights[i]
        cumulant, mean, variance = cumulants(rows.cumulant, eta)
        residual = weight * (rows.y[i] - mean)
        expansion.curvature[i] = weight * variance
        expansion.response[i] = weight * variance * eta + residual
        loss += 2 * weight * (cumulant - rows.y[i] * eta)
        rise += eta * (expansion.response[i] + residual)
    expansion.total[0] = loss + rise
    return loss
