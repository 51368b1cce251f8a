"""Counts that vary more than Poisson's law allows: its likelihood, divided by a dispersion."""

import math
from dataclasses import dataclass
from typing import Self

from scipy.special import chdtrc

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods import Likelihood, Poisson
from fewterms._model.observations import Observations

# How often true Poisson counts are taken for overdispersed, which only costs them some power.
_FALSE_ALARMS = 0.025


@dataclass(frozen=True)
class QuasiPoisson(Poisson):
    cumulant = None

    dispersion: float = 1.0

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return super().deviances(eta, data) / self.dispersion

    def least_losses(self, data: Observations) -> Floats:
        return super().least_losses(data) + math.log(self.dispersion) / 2

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        plain = super().expand(eta, data)
        return Quadratic(plain.scores / self.dispersion, plain.weights / self.dispersion)

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        """Pearson's estimate, with Fletcher's (2012) correction for small means; or 1."""
        plain = super().expand(eta, data)
        excesses = plain.scores / plain.weights.clip(min=1e-300)
        pearson = float(plain.scores @ excesses)
        statistic = pearson / max(1 + float(data.relative_weights @ excesses), 0.1)
        is_clear = freedom >= 1 and chdtrc(freedom, statistic) < _FALSE_ALARMS
        return type(self)(statistic / freedom if is_clear else 1.0)


def widened(likelihood: Likelihood) -> Likelihood:
    """The likelihood that allows for overdispersion, if this one does not."""
    return QuasiPoisson() if type(likelihood) is Poisson else likelihood


def dispersion_of(likelihood: Likelihood) -> float:
    return likelihood.dispersion if isinstance(likelihood, QuasiPoisson) else 1.0
