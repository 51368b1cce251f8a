"""The exponential families that the selection kernels refit exactly.

A row's log-likelihood is y*eta - b(eta). Any other likelihood is searched through a quadratic.
"""

import math

from fewterms._kernels.jit import routine

SOFTPLUS, EXPONENTIAL = range(2)


@routine
def cumulants(code: int, eta: float) -> tuple[float, float, float]:
    """b and its first two derivatives: the mean and the variance."""
    if code == SOFTPLUS:
        # Arranged so that neither tail overflows.
        tail = math.exp(-abs(eta))
        mean = (1.0 if eta >= 0 else tail) / (1 + tail)
        return max(eta, 0.0) + math.log1p(tail), mean, tail / (1 + tail) ** 2
    mean = math.exp(eta)
    return mean, mean, mean
