"""What members minimise. Both criteria are on the scale of -2 times a log-likelihood."""

import numpy as np
from scipy.special import gammaln, log_softmax, logit

from fewterms._common.arrays import Floats
from fewterms._kernels.selection.model import Criterion
from fewterms._selection.design import Design
from fewterms._selection.regression import fit_null, row_information

# The prior's median for (a standardised coefficient / the noise) squared.
EFFECT_VARIANCE = 0.5
_PRIOR_OF_NOTHING = 0.4


def aic(design: Design) -> Criterion:
    noise_rows = design.observations if design.likelihood.has_scale else 0.0
    return Criterion(noise_rows, 0.0, 2.0, np.zeros(len(design.widths)))


def log_posterior(design: Design, candidates: int) -> Criterion:
    """Normal priors on the coefficients, and a prior on size that charges for every candidate.

    `candidates` counts the terms that were screened out too: they were tried.
    """
    size_cost = -2 * _log_model_prior(candidates)[: len(design.widths)]
    # The intercept is integrated out, which takes one row from the noise.
    noise_rows = design.observations - 1 if design.likelihood.has_scale else 0.0
    information = 1.0  # A problem whose noise is fitted is scaled to this.
    if not design.likelihood.has_scale:
        information = row_information(fit_null(design.data, design.likelihood), design.data)
    return Criterion(noise_rows, information / EFFECT_VARIANCE, 0.0, size_cost)


def entry_cost(criterion: Criterion, size: int) -> float:
    """What the prior on size charges for one more term."""
    size = min(size, len(criterion.size_cost) - 2)
    return float(criterion.size_cost[size + 1] - criterion.size_cost[size])


def _log_model_prior(candidates: int) -> Floats:
    """For one model of each size. Sizes are geometric, and larger in a wider table."""
    sizes = np.arange(1, candidates + 1)
    log_sizes = log_softmax(-sizes / (1 + np.log(candidates) / 2))
    # Past half of the terms there are fewer subsets again, which must not make a term cheaper.
    capped = np.minimum(sizes, candidates // 2)
    log_subsets = gammaln(candidates + 1) - gammaln(capped + 1) - gammaln(candidates - capped + 1)
    return np.r_[logit(_PRIOR_OF_NOTHING), log_sizes - log_subsets]
