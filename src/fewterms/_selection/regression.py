"""The fit of some columns, whatever the family, and whether or not the rows come in groups."""

from dataclasses import replace

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.fitting import THOROUGH, Effort, Linear, NormalPrior, Optimum, Prior, minimise
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._selection.random_intercept import RandomIntercept, fit_mixed

# Enough to compare models and to expand the likelihood, though not to print a coefficient.
ROUGH = Effort(30, 1e-5)
# Of a standardised coefficient inside a link: it all but rules out a change of more than 5.
_WEAK_DEVIATION = 2.5


def stacked(columns: Floats, contrasts: Floats) -> Floats:
    """The slopes of every predictor of every row, one predictor after another."""
    if contrasts.size == 1:
        return columns
    slopes = np.einsum("ij,pc->pijc", columns, contrasts)
    return slopes.reshape(len(contrasts) * len(columns), -1)


def fit_columns(
    columns: Floats,
    data: Observations,
    likelihood: Likelihood,
    effort: Effort = THOROUGH,
    prior: Prior | None = None,
    start: Floats | None = None,
) -> Optimum:
    """A linear model in `columns[row, column]`, the first all ones, with its noise calibrated.

    `start` has the first few coefficients of a similar fit.
    """
    slopes = stacked(columns, likelihood.contrasts(data))
    start = np.array([likelihood.constant(data)]) if start is None else start
    start = np.r_[start, np.zeros(slopes.shape[1] - len(start))]
    if data.row_groups is not None:
        return fit_mixed(slopes, start, data, likelihood, effort, prior)
    fit = minimise(Linear(slopes), start, data, likelihood, effort, prior)
    freedom = max(data.count - columns.shape[1], 1e-9)
    return fit._replace(likelihood=fit.likelihood.calibrated(fit.eta, data, freedom))


def weak_ridge(columns: int, data: Observations, likelihood: Likelihood) -> NormalPrior:
    """For this many standardised columns, of which the first is the intercept."""
    is_slope = np.arange(columns).repeat(likelihood.contrasts(data).shape[1]) > 0
    return NormalPrior(is_slope / _WEAK_DEVIATION**2)


def fit_null(data: Observations, likelihood: Likelihood) -> Optimum:
    return fit_columns(np.ones((len(data.y), 1)), data, likelihood, ROUGH)


def null_scores(data: Observations, likelihood: Likelihood) -> Floats:
    """`[score, row]`, of equal variance. With groups: both among all rows and within groups."""
    views = [data] if data.row_groups is None else [data, replace(data, row_groups=None)]
    fits = [fit_null(view, likelihood) for view in views]
    scores = np.vstack([fit.likelihood.expand(fit.eta, data).scores for fit in fits])
    scores = scores.reshape(-1, len(data.y)) / data.weights
    scores /= np.abs(scores).max(axis=1, keepdims=True, initial=1e-300)
    scores -= (scores @ data.relative_weights)[:, None]
    return scores / np.sqrt(np.maximum(scores**2 @ data.relative_weights, 1e-300))[:, None]


def row_information(fit: Optimum, data: Observations) -> float:
    """What one observation, taken alone, tells about its predictor: 1 / the noise's variance."""
    coefficients = fit.likelihood.contrasts(data).shape[1]
    weights = fit.likelihood.expand(fit.eta, data).weights
    within = max(float(weights.sum()) / data.count / coefficients, 1e-300)
    return within / (1 + within * group_variance(fit.likelihood))


def group_variance(likelihood: Likelihood) -> float:
    return likelihood.variance if isinstance(likelihood, RandomIntercept) else 0.0


def within_groups(likelihood: Likelihood) -> Likelihood:
    """The family that a fit's rows follow, given their groups' intercepts."""
    return likelihood.family if isinstance(likelihood, RandomIntercept) else likelihood
