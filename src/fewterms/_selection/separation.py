"""Linear models in which some outcomes are predicted perfectly, or all but."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import JeffreysPrior, Optimum, Prior
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._selection.regression import fit_columns, weak_ridge, within_groups

# Under separation the loss levels off, but Newton's steps go on moving some predictors by about 1.
_STILL_MOVING = 0.1
# An estimate that is biased by this many standard errors has an interval that covers 92%, not 95%.
_LARGE_BIAS = 0.5
# Rows whose predictors lie this far apart differ in their odds by a factor of 20,000.
_WIDE_APART = 10.0


class Separation(NamedTuple):
    sources: Ints  # columns of the table
    is_complete: bool


def remedy(likelihood: Likelihood, fit: Optimum, data: Observations) -> Prior | None:
    """Firth's penalty where the link is canonical, and otherwise a weak ridge."""
    if likelihood.has_scale or data.X.shape[1] == 1:
        return None
    if likelihood.cumulant is not None and data.row_groups is None:
        return JeffreysPrior()
    return weak_ridge(data.X.shape[1], data, likelihood)


def diagnose(fit: Optimum, data: Observations, sources: Ints, prior: Prior) -> Separation | None:
    """The table's columns that separate rows alone or, failing that, those that do it together.

    `sources` has the table's column for each of the model's terms but the intercept.
    """
    root = fit.covariance_root(data)
    if not _is_separated(fit, data):
        biases = np.abs(root @ (prior.gradient(fit, data) @ root))
        is_biased = _by_term(biases > _LARGE_BIAS * standard_errors(root), sources)
        is_near = is_biased.any() and np.ptp(fit.eta) > _WIDE_APART
        return Separation(np.unique(sources[is_biased]), False) if is_near else None
    step = _by_term(np.abs(_next_step(fit, data)), sources)
    drifting, family = np.unique(sources[step >= 1e-3 * step.max()]), within_groups(fit.likelihood)
    blocks = (data.X[:, np.r_[True, sources == source]] for source in drifting)
    alone = drifting[[_is_separated(fit_columns(each, data, family), data) for each in blocks]]
    return Separation(alone if len(alone) else drifting, True)


def covariance_root(fit: Optimum, data: Observations, prior: Prior | None) -> Floats:
    quadratic = fit.likelihood.expand(fit.eta, data)
    return Curvature.of(fit.slopes, quadratic, prior.precisions if prior else None).root


def describe(found: Separation, names: tuple[str, ...], prior: Prior) -> str:
    kind, how = ("Separation", "") if found.is_complete else ("Near-separation", "almost ")
    estimates = "Firth's" if isinstance(prior, JeffreysPrior) else "those of a weak ridge"
    return (
        f"{kind} by {', '.join(map(repr, names))}: some outcomes are predicted {how}perfectly, so "
        f"the estimates are {estimates}, which stay finite, with intervals from the profile."
    )


def _by_term(values: np.ndarray, sources: Ints) -> np.ndarray:
    """For each term but the intercept, the largest of its coefficients' values."""
    return values.reshape(1 + len(sources), -1).max(axis=1)[1:]


def _next_step(fit: Optimum, data: Observations) -> Floats:
    root = fit.covariance_root(data)
    return root @ (fit.likelihood.expand(fit.eta, data).scores @ (fit.slopes @ root))


def _is_separated(fit: Optimum, data: Observations) -> bool:
    """A direction that has lost all its information has run off too."""
    rank = fit.covariance_root(data).shape[1] + (not within_groups(fit.likelihood).has_intercept)
    has_run_off = rank < len(fit.parameters) and np.ptp(fit.eta) > _WIDE_APART
    return bool(has_run_off or np.abs(fit.slopes @ _next_step(fit, data)).max() > _STILL_MOVING)
