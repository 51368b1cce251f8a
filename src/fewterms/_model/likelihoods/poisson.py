"""Counts of independent events: log-linear regression."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, kl_div, xlogy

from fewterms._common.arrays import Bools, Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

# Past this, rounding error in the log-likelihood is as large as the differences between models.
_MAX_TOTAL_COUNT = 1e13
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Poisson(Likelihood):
    """The count's mean, and its variance, is exp(eta) times its exposure."""

    name = "poisson"
    describes = "counts, which are never negative"
    link = "log(mean)"
    inverse_link = "exp(eta)"
    ratio = "rate_ratio"
    error_name = "Poisson deviance"
    takes = ("exposure",)
    may_be_overdispersed = True
    cumulant: ClassVar[str | None] = "exponential"

    def admits(self, y: Floats) -> Bools:
        return y >= 0

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        y, _ = super().encode(values, weights)
        if not 0 < weights @ y < _MAX_TOTAL_COUNT:
            raise ValueError(
                f"y adds up to {weights @ y:g}; the {self.name} family needs a total above 0 and "
                f"below {_MAX_TOTAL_COUNT:g}."
            )
        return y, ()

    def constant(self, data: Observations) -> float:
        exposure = 1.0 if data.exposure is None else data.relative_weights @ data.exposure
        return float(np.log(data.relative_weights @ data.y / exposure))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return 2 * kl_div(data.y, expected_counts(eta, data))

    def least_losses(self, data: Observations) -> Floats:
        return data.y - xlogy(data.y, data.y) + gammaln(data.y + 1)

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        mean = expected_counts(eta, data)
        return Quadratic(data.weights * (data.y - mean), data.weights * mean)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return count_interval(eta, variance, level)

    def misses(self, predictions: Floats, y: Floats) -> Floats:
        return np.sqrt(2 * kl_div(y, predictions).clip(0))

    def error(self, root_mean_square_miss: float) -> float:
        return root_mean_square_miss**2


def expected_counts(eta: Floats, data: Observations) -> Floats:
    return np.exp(eta) if data.exposure is None else np.exp(eta) * data.exposure


def count_interval(eta: Floats, variance: Floats, level: float) -> tuple[Floats, Floats]:
    """With a gamma's doubt about the mean, a new count is negative binomial."""
    from scipy.stats import nbinom

    shape = 1 / np.maximum(variance, _LEAST_VARIANCE)
    lower, upper = nbinom.interval(level, shape, shape / (shape + np.exp(eta)))
    return lower, upper
