"""Everything that reads rows, for models whose log-likelihood is not a quadratic.

The log-likelihood is expanded to second order at the fitted model. In that quadratic, adding
columns gives their score statistic and removing them their Wald statistic.
"""

from functools import partial
from typing import Any, NamedTuple

from fewterms._common.arrays import Floats
from fewterms._kernels.jit import routine, shared_routine
from fewterms._kernels.rows import Rule, assign, dot, row_map, row_sum, row_switch
from fewterms._kernels.selection.cumulants import CUMULANTS
from fewterms._kernels.selection.factor import Cholesky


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
