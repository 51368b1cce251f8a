"""Rows that repeat one another carry less evidence than their number."""

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._model.observations import Observations

# With fewer different rows, as in a designed experiment, the repeats are all that shows the noise.
_FEWEST_DISTINCT_ROWS = 8
# Of the rows, so that a stray tie in a long table costs no sorting and changes nothing.
_CHECKED_ROWS = 4096
# A lag-1 correlation of residuals that matters, and that chance hardly gives (in standard errors).
_SERIAL_CORRELATION, _SERIAL_ERRORS = 0.5, 3.0


def independent_share(data: Observations, residuals: Floats) -> float:
    """The share of the observations that count as evidence of a formula's shape.

    Rows with the same inputs count once, as far as their residuals are the same too.
    """
    X, weights = data.X[:_CHECKED_ROWS], data.weights[:_CHECKED_ROWS]
    groups = np.unique(X, axis=0, return_inverse=True)[1] if X.size else np.zeros(len(X), np.int64)
    if groups.max() + 1 < _FEWEST_DISTINCT_ROWS:
        return 1.0
    likeness = intraclass_correlation(residuals[:_CHECKED_ROWS], weights, groups)
    return float(discounted(weights, groups, likeness).sum() / weights.sum())


def run_in_row_order(residuals: Floats) -> bool:
    """Whether each residual is much like the one before, as with two unrelated trends."""
    centred = residuals - residuals.mean()
    centred = centred / np.abs(centred).max(initial=1e-300)
    correlation = centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300)
    return bool(correlation > max(_SERIAL_CORRELATION, _SERIAL_ERRORS / len(centred) ** 0.5))


def intraclass_correlation(values: Floats, weights: Floats, groups: Ints) -> float:
    """The share of the variance that lies between groups, by one-way analysis of variance."""
    sizes = np.bincount(groups, weights)
    total, count = sizes.sum(), np.count_nonzero(sizes)
    if total <= count or count < 2:
        return 0.0
    values = values / np.abs(values).max(initial=1e-300)
    values = values - weights @ values / total
    means = np.bincount(groups, weights * values) / np.where(sizes > 0, sizes, 1)
    between = sizes @ means**2 / (count - 1)
    within = weights @ (values - means[groups]) ** 2 / (total - count)
    if not between > within:
        return 0.0
    typical_size = (total - sizes @ sizes / total) / (count - 1)
    return float(min((between - within) / (between + max(typical_size - 1, 0) * within), 1))


def discounted(weights: Floats, groups: Ints, correlation: float) -> Floats:
    """Weights over the design effect: a group of identical rows then counts as one row."""
    sizes = np.bincount(groups, weights)[groups]
    return weights / (1 + np.maximum(sizes - 1, 0) * correlation)
