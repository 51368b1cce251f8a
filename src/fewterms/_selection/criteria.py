"""What members minimise. Both criteria are on the scale of -2 times a log-likelihood."""

import numpy as np
from scipy.special import gammaln, log_softmax, logit

from fewterms._arrays import Floats
from fewterms._kernels.selection.model import Criterion
from fewterms._selection.design import Design

# The prior's median for (a standardised coefficient / the noise) squared.
_EFFECT_VARIANCE = 0.5
_PRIOR_OF_NOTHING = 0.4


def aic(design: Design) -> Criterion:
    noise_rows = design.observations if design.is_least_squares else 0.0
    return Criterion(noise_rows, 0.0, 2.0, np.zeros(len(design.widths)))


def log_posterior(design: Design, candidates: int) -> Criterion:
    """Normal priors on the coefficients, and a prior on size that charges for every candidate.

    `candidates` counts the terms that were screened out too: they were tried.
    """
    size_cost = -2 * _log_model_prior(candidates)[: len(design.widths)]
    likelihood, data = design.likelihood, design.data
    # The intercept is integrated out, which takes one row from the noise.
    noise_rows = design.observations - 1 if design.is_least_squares else 0.0
    null, information = np.full(len(data.y), likelihood.constant(data)), 1.0
    if not design.is_least_squares:
        information = likelihood.fitted_to(null, data).expand(null, data).weights.sum() / data.count
    return Criterion(noise_rows, float(information) / _EFFECT_VARIANCE, 0.0, size_cost)


def _log_model_prior(candidates: int) -> Floats:
    """For one model of each size. Sizes are geometric, and larger in a wider table."""
    sizes = np.arange(1, candidates + 1)
    log_sizes = log_softmax(-sizes / (1 + np.log(candidates) / 2))
    # Past half of the terms there are fewer subsets again, which must not make a term cheaper.
    capped = np.minimum(sizes, candidates // 2)
    log_subsets = gammaln(candidates + 1) - gammaln(capped + 1) - gammaln(candidates - capped + 1)
    return np.r_[logit(_PRIOR_OF_NOTHING), log_sizes - log_subsets]
