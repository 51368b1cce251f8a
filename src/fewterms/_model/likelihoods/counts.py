"""Counts: Poisson and negative binomial regression."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, gammaln, kl_div, xlog1py, xlogy

from fewterms._common.arrays import Bools, Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

# Past this, rounding error in the log-likelihood is as large as the differences between models.
_MAX_TOTAL_COUNT = 1e13
_LEAST_VARIANCE = 1e-12

_LEAST_DISPERSION, _MOST_DISPERSION = 1e-8, 1e4
_NEWTON_STEPS, _CONVERGED = 30, 1e-3
_LARGEST_STEP, _DIFFERENCE = 1.5, 1e-3  # in the logarithm of the dispersion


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


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The count's variance is mean + `dispersion` * mean**2."""

    name = "negative_binomial"
    may_be_overdispersed = False
    cumulant = None

    dispersion: float = _LEAST_DISPERSION

    def constant(self, data: Observations) -> float:
        start = super().constant(data)
        return start if data.exposure is None else self.settled(start, data)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        means, y, weights = expected_counts(eta, data), data.y, data.weights
        # The log-likelihood's slope at no dispersion, which also gives the moment estimate.
        excess = float(weights @ ((y - means) ** 2 - y))
        if not 0 < excess < np.inf:
            return type(self)()
        is_fitted = self.dispersion > _LEAST_DISPERSION
        start = self.dispersion if is_fitted else excess / max(float(weights @ means**2), 1e-300)
        least, most = math.log(_LEAST_DISPERSION), math.log(_MOST_DISPERSION)
        log = min(max(math.log(start), least), most)
        for _ in range(_NEWTON_STEPS):
            sizes = np.exp([[-log], [-log - _DIFFERENCE]])
            terms = digamma(y + sizes) - digamma(sizes) - np.log1p(means / sizes)
            slope, ahead = -(sizes * (terms + (means - y) / (sizes + means))) @ weights
            curvature = max((slope - ahead) / _DIFFERENCE, abs(slope) / _LARGEST_STEP, 1e-300)
            log, before = min(max(log + slope / curvature, least), most), log
            if not abs(log - before) > _CONVERGED:
                break
        return type(self)(math.exp(log)) if math.isfinite(log) else type(self)()

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        means, y, size = expected_counts(eta, data), data.y, 1 / self.dispersion
        own = xlogy(y, y) - xlogy(y, means)
        return 2 * (own - (y + size) * np.log1p((y - means) / (means + size)))

    def least_losses(self, data: Observations) -> Floats:
        y, size = data.y, 1 / self.dispersion
        ways = np.log(y + size) + betaln(size, y + 1)
        return ways + size * np.log1p(y / size) + xlog1py(y, size / np.maximum(y, 1e-100))

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        """The expected information, in which the dispersion and the mean are independent."""
        means = expected_counts(eta, data)
        shares = data.weights / (1 + self.dispersion * means)
        return Quadratic(shares * (data.y - means), shares * means)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return count_interval(eta, variance + self.dispersion * (1 + variance), level)

    def describe_noise(self) -> str:
        return (
            "The counts are negative binomial: their variance is the mean plus "
            f"{self.dispersion:.2g} times its square."
        )
