"""What the residuals show: rows that repeat one another, run in order or decide a result alone."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Quadratic
from fewterms._model.observations import Observations

# With fewer different rows, as in a designed experiment, the repeats are all that shows the noise.
FEWEST_DISTINCT_ROWS = 8
# Of the rows, so that a stray tie in a long table costs no sorting and changes nothing.
_CHECKED_ROWS = 4096
_FEWEST_REPEATS = 3
_COPIES = 1e-20  # of the sum of squares: replicates that differ by less were pasted
# A lag-1 correlation of residuals that matters, and that chance hardly gives (in standard errors).
_SERIAL_CORRELATION, _SERIAL_ERRORS = 0.5, 3.0

_SIGNIFICANT = 0.05
_FEWEST_ROWS = 6  # with fewer, every row is needed


class LackOfFit(NamedTuple):
    ratio: float  # the mean square of the replicates' common misses over that of their scatter
    p_value: float


def replicates(X: Floats) -> Ints:
    """One number for the rows that have the same inputs, among the first few thousand."""
    X = X[:_CHECKED_ROWS]
    return np.unique(X, axis=0, return_inverse=True)[1] if X.size else np.zeros(len(X), np.int64)


def pearson_residuals(quadratic: Quadratic, data: Observations) -> Floats:
    return np.nan_to_num(quadratic.scores / np.sqrt(quadratic.weights * data.weights))


def independent_share(data: Observations, residuals: Floats) -> float:
    """The share of the observations that count as evidence of a formula's shape.

    Rows with the same inputs count once, as far as their residuals are the same too.
    """
    groups = replicates(data.X)
    if groups.max() + 1 < FEWEST_DISTINCT_ROWS:
        return 1.0
    weights = data.weights[: len(groups)]
    likeness = intraclass_correlation(residuals[: len(groups)], weights, groups)
    return float(discounted(weights, groups, likeness).sum() / weights.sum())


def lack_of_fit(residuals: Floats, groups: Ints, constants: int) -> LackOfFit | None:
    """Fisher's test of whether replicates miss the formula by more than they scatter."""
    residuals, sizes = residuals[: len(groups)], np.bincount(groups)
    means = np.bincount(groups, residuals) / sizes
    between, within = len(sizes) - constants, len(groups) - len(sizes)
    scatter = float(np.sum((residuals - means[groups]) ** 2))
    if between < 1 or within < _FEWEST_REPEATS or not scatter > _COPIES * (residuals @ residuals):
        return None
    ratio = float(sizes @ means**2) / between / (scatter / within)
    return LackOfFit(ratio, float(fdtrc(between, within, ratio)))


def clustered_root(
    root: Floats, slopes: Floats, precisions: Floats, groups: Ints, correlation: float
) -> Floats:
    """The covariance's root if each group's errors have this correlation, by the sandwich formula.

    An effect between groups gets a wider error, and one within them a narrower one.
    """
    sums = np.zeros((groups.max() + 1, root.shape[1]))
    np.add.at(sums, groups, np.sqrt(precisions)[:, None] * slopes @ root)
    meat = (1 - correlation) * np.eye(root.shape[1]) + correlation * sums.T @ sums
    variances, axes = np.linalg.eigh(meat)
    return root @ axes * np.sqrt(variances.clip(0))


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


def deciding_row(eta: Floats, working: Observations) -> int | None:
    """The row with most of the predictor's variance, if the two are unrelated in all the others."""
    weights = working.relative_weights
    squares = weights * _centred(eta, weights) ** 2
    row = int(squares.argmax())
    if len(eta) < _FEWEST_ROWS or working.weights[row] > 1 or not squares[row] > squares.sum() / 2:
        return None
    others = np.delete(weights, row) / np.delete(weights, row).sum()
    a, b = (np.sqrt(others) * _centred(np.delete(each, row), others) for each in (eta, working.y))
    correlation = np.nan_to_num(a @ b / np.sqrt((a @ a) * (b @ b)))
    freedom = working.count - working.weights[row] - 2
    t = correlation * np.sqrt(freedom / max(1 - correlation**2, 1e-300))
    return row if stdtr(freedom, -t) > _SIGNIFICANT else None


def _centred(values: Floats, weights: Floats) -> Floats:
    values = values - weights @ values
    return values / np.abs(values).max(initial=1e-300)
