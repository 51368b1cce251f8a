"""Counts: Poisson and negative binomial regression."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import (
    betainc,
    betaln,
    chdtrc,
    digamma,
    gammainc,
    gammaincc,
    gammaln,
    kl_div,
    xlog1py,
    xlogy,
)

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

# How often true Poisson counts are taken for overdispersed, which only costs them some power.
_FALSE_ALARMS = 0.025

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
    takes = ("exposure", "censored")
    cumulant: ClassVar[str | None] = "exponential"

    def admits(self, y: Floats) -> Bools:
        return y >= 0

    def check(self, data: Observations) -> None:
        if data.censored is not None and np.any((data.censored < 0) & (data.y == 0)):
            raise ValueError("A count is censored as below 0, which no count can be.")
        super().check(data)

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
        means = expected_counts(eta, data)
        deviances = self._deviances(means, data.y)
        if data.censored is not None:
            cut = data.censored != 0
            deviances[cut] = 2 * self._tail_losses(means[cut], data.y[cut], data.censored[cut])
        return deviances

    def least_losses(self, data: Observations) -> Floats:
        return data.is_exact * self._least_losses(data.y)

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        """The expected information, in which a dispersion and the mean are independent."""
        means = expected_counts(eta, data)
        shares = data.weights / (1 + self._excess * means)
        scores, weights = shares * (data.y - means), shares * means
        if data.censored is not None:
            cut, steps = data.censored != 0, np.exp([[-_DIFFERENCE], [0.0], [_DIFFERENCE]])
            low, here, high = self._tail_losses(means[cut] * steps, data.y[cut], data.censored[cut])
            scores[cut] = data.weights[cut] * (low - high) / (2 * _DIFFERENCE)
            bends = (low - 2 * here + high) / _DIFFERENCE**2
            weights[cut] = data.weights[cut] * bends.clip(_LEAST_VARIANCE)
        return Quadratic(scores, weights)

    def widened(self) -> Likelihood:
        return QuasiPoisson() if type(self) is Poisson else self

    def telling_rows(self, data: Observations) -> Floats:
        return (data.weights * (data.y > 0))[None]

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return count_interval(eta, variance, level)

    def misses(self, predictions: Floats, y: Floats) -> Floats:
        return np.sqrt(2 * kl_div(y, predictions).clip(0))

    def error(self, root_mean_square_miss: float) -> float:
        return root_mean_square_miss**2

    @property
    def _excess(self) -> float:
        """The variance is the mean, and so many times its square."""
        return 0.0

    def _deviances(self, means: Floats, y: Floats) -> Floats:
        return 2 * kl_div(y, means)

    def _least_losses(self, y: Floats) -> Floats:
        return y - xlogy(y, y) + gammaln(y + 1)

    def _tail_losses(self, means: Floats, limits: Floats, sides: Ints) -> Floats:
        """Minus the log of the chance of a count beyond each limit."""
        nearest = np.where(sides > 0, np.floor(limits) + 1, np.ceil(limits) - 1)
        if size := self._excess and 1 / self._excess:
            above = betainc(nearest, size, means / (size + means))
            below = betainc(size, nearest + 1, size / (size + means))
        else:
            above, below = gammainc(nearest, means), gammaincc(nearest + 1, means)
        # Far out, where the tail underflows, it is nearly all in its first term.
        first = self._deviances(means, nearest) / 2 + self._least_losses(nearest)
        with np.errstate(divide="ignore"):
            return np.minimum(-np.log(np.where(sides > 0, above, below)), first)


@dataclass(frozen=True)
class QuasiPoisson(Poisson):
    """Counts whose variance is `inflation` times their mean."""

    cumulant = None

    inflation: float = 1.0

    @property
    def overdispersion(self) -> float:
        return self.inflation

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return super().deviances(eta, data) / self.inflation

    def least_losses(self, data: Observations) -> Floats:
        return super().least_losses(data) + math.log(self.inflation) / 2

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        plain = super().expand(eta, data)
        return Quadratic(plain.scores / self.inflation, plain.weights / self.inflation)

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        """Pearson's estimate, if it is clearly above 1."""
        plain = super().expand(eta, data)
        pearson = float(np.sum(data.is_exact * plain.scores**2 / plain.weights.clip(min=1e-300)))
        freedom -= data.count - np.sum(data.weights * data.is_exact)
        is_clear = freedom >= 1 and chdtrc(freedom, pearson) < _FALSE_ALARMS
        return type(self)(float(pearson / freedom) if is_clear else 1.0)

    def scattered(self, variances: Floats) -> Self:
        return type(self)(cast(float, np.maximum(self.inflation * variances, 1.0)))

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return count_interval(eta, variance + (self.inflation - 1) * np.exp(-eta), level)

    def describe_noise(self) -> str:
        if self.inflation == 1:
            return ""
        return (
            f"The target varies {self.inflation:.1f} times as much as Poisson counts would. The "
            "evidence and the intervals allow for that; a negative binomial family would model it."
        )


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
    cumulant = None

    dispersion: float = _LEAST_DISPERSION

    def constant(self, data: Observations) -> float:
        start = super().constant(data)
        return start if data.exposure is None else self.settled(start, data)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        if data.censored is not None:
            return self._fitted_to_censored(eta, data)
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

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return count_interval(eta, variance + self.dispersion * (1 + variance), level)

    def describe_noise(self) -> str:
        return (
            "The counts are negative binomial: their variance is the mean plus "
            f"{self.dispersion:.2g} times its square."
        )

    @property
    def _excess(self) -> float:
        return self.dispersion

    def _deviances(self, means: Floats, y: Floats) -> Floats:
        size, own = 1 / self.dispersion, xlogy(y, y) - xlogy(y, means)
        return 2 * (own - (y + size) * np.log1p((y - means) / (means + size)))

    def _least_losses(self, y: Floats) -> Floats:
        size = 1 / self.dispersion
        ways = np.log(y + size) + betaln(size, y + 1)
        return ways + size * np.log1p(y / size) + xlog1py(y, size / np.maximum(y, 1e-100))

    def _fitted_to_censored(self, eta: Floats, data: Observations) -> Self:
        from scipy.optimize import minimize_scalar

        def loss(log: float) -> float:
            return type(self)(math.exp(log)).loss(eta, data)

        ends = np.log([_LEAST_DISPERSION, _MOST_DISPERSION])
        return type(self)(math.exp(minimize_scalar(loss, bounds=ends, method="bounded").x))
