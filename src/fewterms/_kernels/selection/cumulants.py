"""The exponential families that the selection kernels refit exactly.

A row's log-likelihood is y*eta - b(eta). Any other likelihood is searched through a quadratic.
Each rule gives b and its first two derivatives, the mean and the variance, for NumPy or for lanes.
"""

from typing import Any

import numpy as np


def _softplus(eta: Any) -> tuple[Any, Any, Any]:
    # Arranged so that neither tail overflows.
    tail = np.exp(-np.abs(eta))
    likelier = 1 / (1 + tail)
    mean = np.where(eta >= 0, likelier, tail * likelier)
    return np.maximum(eta, 0.0) - np.log(likelier), mean, tail * likelier * likelier


def _exponential(eta: Any) -> tuple[Any, Any, Any]:
    mean = np.exp(eta)
    return mean, mean, mean


CUMULANTS = {"softplus": _softplus, "exponential": _exponential}
