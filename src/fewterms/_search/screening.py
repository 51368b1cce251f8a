"""Which of many columns to search, and how often to try each.

A linear screen would lose a column that acts only in a product or a curve, so the selection
ensemble is shown squares and products too.
"""

from collections.abc import Callable

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.observations import Observations
from fewterms._model.residuals import drowning_rows
from fewterms._posterior.domain import coarsen

# Called with features, a target and weights; gives each feature's probability of mattering.
Selector = Callable[[Floats, Floats, Floats], Floats]

_FEW_COLUMNS = 12
_MOST_SEARCHED = 60
_MOST_PAIRED = 1500
_MOST_PRODUCTS = 100
_MOST_LINEAR = 400
_MOST_ROWS = 2000
_STEERED_SHARE = 0.6


def screen_columns(rows: Observations, required: Ints, select: Selector) -> tuple[Ints, Floats]:
    """The columns to search, in order, and the chance of drawing each."""
    columns = np.flatnonzero(rows.X.min(axis=0) < rows.X.max(axis=0))
    relevance = np.zeros(rows.X.shape[1])
    if len(columns) > _FEW_COLUMNS and np.ptp(rows.y):
        stride = -(-len(rows.y) // _MOST_ROWS)
        some = rows.take(slice(None, None, stride))
        # Wild rows would hide every effect. But they may be a true peak, so both views count.
        is_wild = drowning_rows(np.full(len(some.y), np.median(some.y)), some)
        for view in [some, some.take(~is_wild)][: 1 + int(is_wild.any())]:
            weights = view.relative_weights * rows.count / stride
            own = _relevance(view.X[:, columns], view.y, weights, select)
            relevance[columns] = np.maximum(relevance[columns], own)
        columns = columns[np.argsort(-relevance[columns], kind="stable")[:_MOST_SEARCHED]]
    columns = np.union1d(columns, required)
    steered = _STEERED_SHARE * relevance[columns] / max(relevance[columns].sum(), 1.0)
    return columns, steered + (1 - steered.sum()) / max(len(columns), 1)


def _standardised(values: Floats, weights: Floats) -> Floats:
    values = values - values[0]
    values = values / np.abs(values).max(axis=0, initial=1e-300)
    values -= weights @ values
    return coarsen(values / np.sqrt(np.maximum(weights @ values**2, 1e-300)))


def _relevance(X: Floats, y: Floats, counts: Floats, select: Selector) -> Floats:
    """The ensemble's probability, and a little of the best correlation, which ranks the rest."""
    weights = counts / counts.sum()
    X, y = _standardised(X, weights), _standardised(y, weights)
    linear = np.abs((weights * y) @ X)
    # Either factor of a product shows in the target's spread.
    hints = np.maximum(linear, np.abs((weights * _standardised(y**2, weights)) @ X**2) / 2)
    paired = np.argsort(-hints, kind="stable")[:_MOST_PAIRED]
    singles = np.argsort(-linear, kind="stable")[:_MOST_LINEAR]
    alone = select(X[:, singles], y, counts)
    roots = np.sqrt(weights)
    found = X[:, singles[alone > 0.5]]
    residuals = y - found @ np.linalg.lstsq(found * roots[:, None], y * roots)[0]
    left, right, strengths = _best_products(
        X[:, paired], _standardised(residuals, weights), weights
    )
    left, right = paired[left], paired[right]
    together = select(np.hstack([X[:, singles], X[:, left] * X[:, right]]), y, counts)
    relevance = 0.1 * linear**2
    relevance[singles] += np.maximum(alone, together[: len(singles)])
    for factors in (left, right):
        np.maximum.at(relevance, factors, together[len(singles) :] + 0.05 * strengths**2)
    return relevance


def _best_products(X: Floats, y: Floats, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """The pairs of columns, squares included, whose products correlate most with y."""
    weighted = X * weights[:, None]
    variances = (X * weighted).T @ X**2 - (weighted.T @ X) ** 2
    strengths = np.triu(np.abs((weighted.T * y) @ X) / np.sqrt(np.maximum(variances, 1e-6)))
    best = np.argsort(-strengths.round(9), axis=None, kind="stable")[:_MOST_PRODUCTS]
    left, right = np.divmod(best[strengths.flat[best] > 0], len(strengths))
    return left, right, strengths[left, right]
