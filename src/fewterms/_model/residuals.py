"""What the residuals show: rows that repeat one another, run in order or decide a result alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import fdtrc, stdtr

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import Quadratic
from fewterms._model.fitting import ROUGH, fit_linear
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Student
from fewterms._model.mixed import with_groups
from fewterms._model.observations import CHECKED_ROWS, Observations
from fewterms._model.standards import SIGNIFICANT

T = TypeVar("T")

# With fewer different rows, as in a designed experiment, the repeats are all that shows the noise.
FEWEST_DISTINCT_ROWS = 8
_MOST_LEVELS = 5  # as a central composite design has
_CENTRE_POINTS = 0.25  # of the settings
_FEWEST_REPEATS = 3

_ALIKE = 0.7  # an intraclass correlation, above which a group's rows look like replicates
_COPIES = 1e-20  # of the sum of squares: replicates that differ by less were pasted
# A lag-1 correlation of residuals that matters, and that chance hardly gives (in standard errors).
_SERIAL_CORRELATION, _SERIAL_ERRORS = 0.5, 3.0
_NEIGHBOURLY = 0.25  # the same between nearest rows, which lie further apart

_WILD_ROWS, _WILD_SQUARES = 0.05, 2 / 3  # as shares of all
_FEWEST_ROWS = 6  # with fewer, every row is needed


class LackOfFit(NamedTuple):
    ratio: float  # the mean square of the replicates' common misses over that of their scatter
    p_value: float


def is_designed(X: Floats) -> bool:
    """Whether several columns are each set to a few levels, as for a response surface."""
    levels = np.count_nonzero(np.diff(np.sort(X[:CHECKED_ROWS], axis=0), axis=0), axis=0) + 1
    return bool(np.count_nonzero(levels > 2) >= 2 and levels.max() <= _MOST_LEVELS)


def pearson_residuals(quadratic: Quadratic, data: Observations) -> Floats:
    residuals = quadratic.scores / np.sqrt(quadratic.weights * data.weights)
    return residuals if np.isfinite(residuals).all() else np.nan_to_num(residuals)


@np.errstate(all="ignore")
def whitened_residuals(quadratic: Quadratic) -> Floats:
    """In standard errors, and independent where the rows come in groups."""
    working = np.nan_to_num(quadratic.scores / quadratic.weights)
    return np.sqrt(quadratic.weights) * quadratic.recorrelated(working)


def drowning_rows(eta: Floats, data: Observations) -> Bools:
    """The wild rows, if they are few and hold most of the squared error."""
    squares = data.relative_weights * (data.y - eta) ** 2
    centred = eta + np.median(data.y - eta)
    is_wild = Student().fitted_to(centred, data).outliers(centred, data) & Student().suits(data)
    are_few = data.weights @ is_wild <= max(data.weights.max(), _WILD_ROWS * data.count)
    return is_wild & are_few & (squares @ is_wild > _WILD_SQUARES * squares.sum())


def independent_share(data: Observations, residuals: Floats) -> float:
    """The share of the observations that count as evidence of a formula's shape.

    Rows with the same inputs count once, as far as their residuals are the same too.
    """
    groups = data.settings
    sizes = np.bincount(groups)
    # Centre points are repeated to measure the noise, each as a run of its own.
    has_centre_points = np.mean(sizes > 1) <= _CENTRE_POINTS and is_designed(data.X)
    if len(sizes) < FEWEST_DISTINCT_ROWS or has_centre_points or data.row_groups is not None:
        return 1.0
    weights = data.weights[: len(groups)]
    return float(discounted(weights, groups, residuals[: len(groups)]).sum() / weights.sum())


def counted_once(
    data: Observations, likelihood: Likelihood, eta: Floats | None = None
) -> Observations:
    """With replicates discounted by their residuals from `eta`, or else from a linear model."""
    settings = data.settings
    count = settings.max() + 1
    if data.row_groups is not None or count >= data.weights[: len(settings)].sum() - 1e-9:
        return data
    if eta is None:
        columns = data.X[:, : data.X.shape[1] * (2 * data.X.shape[1] < count)]
        eta = fit_linear(np.c_[np.ones(len(data.y)), columns], data, likelihood, ROUGH).eta
    scores = likelihood.fitted_to(eta, data).expand(eta, data).scores[-len(data.y) :]
    return replace(data, weights=independent_share(data, scores / data.weights) * data.weights)


def without_pasted_rows(data: Observations, likelihood: Likelihood) -> Observations:
    """Measurements that are the same in everything count once. Counts and classes tie by chance."""
    share = data.without_copies().weights.clip(max=1).sum() / data.count
    return (
        replace(data, weights=share * data.weights) if likelihood.has_scale and share < 1 else data
    )


def null_scores(data: Observations, likelihood: Likelihood) -> Floats:
    """`[predictor, row]`: the residuals of the constant, on the scale of the likelihood."""
    null = fit_linear(np.ones((len(data.y), 1)), data, likelihood, ROUGH)
    return null.likelihood.expand(null.eta, data).scores.reshape(-1, len(data.y)) / data.weights


def as_independent(
    data: Observations, likelihood: Likelihood, residuals: Floats | None = None
) -> Observations:
    """Without their groups, but counting for less as far as a group's residuals are alike."""
    if data.row_groups is None:
        return data
    rows = replace(data, row_groups=None)
    residuals = null_scores(rows, likelihood)[-1] if residuals is None else residuals
    return replace(rows, weights=discounted(data.weights, data.row_groups, residuals))


def for_evidence(data: Observations, likelihood: Likelihood) -> Observations:
    """The rows that a search is run on: with their groups only if those get a random intercept."""
    if (share := max(likelihood.telling_share(data), min(_FEWEST_ROWS / data.count, 1))) < 1:
        data = replace(data, weights=share * data.weights)
    is_mixed = with_groups(likelihood, data) is not likelihood
    return data if is_mixed else as_independent(data, likelihood)


def first_found(
    data: Observations, attempt: Callable[[Observations], T], is_found: Callable[[T], bool]
) -> tuple[T, Observations]:
    """The attempt on the rows or, if only that finds anything, on them as their groups' replicates.

    Replicates of a column that is measured with error show no effect within their groups. A random
    intercept takes that as proof that there is none.
    """
    first = attempt(data)
    if is_found(first) or data.row_groups is None or not data.varies_within_groups:
        return first, data
    likeness = partial(intraclass_correlation, weights=data.weights, groups=data.row_groups)
    if likeness(data.y) > _ALIKE and any(_ALIKE < likeness(x) < 1 - _COPIES**0.5 for x in data.X.T):
        rows = replace(data, compares_groups=True)
        if is_found(second := attempt(rows)):
            return second, rows
    return first, data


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


def discounted(weights: Floats, groups: Ints, residuals: Floats) -> Floats:
    """Weights over the design effect: a group of identical rows then counts as one row."""
    sizes = np.bincount(groups, weights)[groups]
    likeness = intraclass_correlation(residuals, weights, groups)
    return weights / (1 + np.maximum(sizes - 1, 0) * likeness)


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
    return row if stdtr(freedom, -t) > SIGNIFICANT else None


def _centred(values: Floats, weights: Floats) -> Floats:
    values = values - weights @ values
    return values / np.abs(values).max(initial=1e-300)


def measured_residuals(eta: Floats, likelihood: Likelihood, data: Observations) -> Floats | None:
    """Pearson's. None for classes, counts and times, of which a single row shows too little."""
    return pearson_residuals(likelihood.expand(eta, data), data) if likelihood.has_scale else None


def follow_neighbours(X: Floats, residuals: Floats) -> bool:
    """Whether a row's residual is like that of the nearest row, as noise is not."""
    z = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-300)
    distances = np.sum(z**2, axis=1) - 2 * z @ z.T
    np.fill_diagonal(distances, np.inf)
    ranks = residuals.argsort().argsort() - (len(X) - 1) / 2
    correlation = ranks @ ranks[distances.round(9).argmin(axis=1)] / max(ranks @ ranks, 1.0)
    return bool(correlation > max(_NEIGHBOURLY, _SERIAL_ERRORS / len(X) ** 0.5))
