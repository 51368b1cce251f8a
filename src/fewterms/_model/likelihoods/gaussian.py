"""Measurements with normal noise: least squares."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods import censoring
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """y = eta + noise.

    A new row without an error bar has the variance `noise_floor**2 + (noise_share * eta)**2`.
    """

    name = "gaussian"
    describes = "numbers"
    takes = ("sigma", "censored")
    has_scale = True

    scale: float = 1.0  # the standard deviation of a row of average precision
    sigma_factor: float = 1.0  # by how much error bars are widened to match the scatter
    noise_floor: float = 1.0
    noise_share: float = 0.0

    def is_least_squares(self, data: Observations) -> bool:
        return data.censored is None

    def constant(self, data: Observations) -> float:
        mean = float(data.y[0] + data.relative_weights @ (data.y - data.y[0]))
        return mean if data.censored is None else Gaussian().settled(mean, data)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        scale = max(math.sqrt(data.mean_squared_error(eta)), data.resolution)
        if data.censored is None or scale == np.inf:
            return type(self)(scale)
        start = np.array(
            [max(np.sqrt(data.mean_square(self.residuals(eta, data))), data.resolution)]
        )
        scales, _ = censoring.fitted_scales(censoring.normal_terms, start, eta, data, data.censored)
        return type(self)(float(scales[0]))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        if data.censored is not None:
            misses = censoring.standard_misses(eta, data, self.scale)
            return 2 * censoring.normal_terms(misses, data.censored).losses
        return data.precisions * ((data.y - eta) / self.scale) ** 2

    def least_losses(self, data: Observations) -> Floats | float:
        bars = 0.0 if data.sigma is None else -np.log(data.precisions) / 2
        return data.is_exact * (bars + math.log(self.scale * math.sqrt(2 * math.pi)))

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        if data.censored is not None:
            return censoring.expand(censoring.normal_terms, self.scale, eta, data, data.censored)
        weights = data.relative_weights * (data.count / self.scale**2)
        return Quadratic(weights * (data.y - eta), weights)

    def working(self, eta: Floats, data: Observations) -> Observations:
        return data if data.censored is None else super().working(eta, data)

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        """Error bars are widened if the scatter exceeds them, and never narrowed."""
        rows = replace(data, tolerance=0.0)
        scale = self.fitted_to(eta, rows).scale * math.sqrt(data.count / freedom)
        if data.sigma is None:
            return type(self)(scale, noise_floor=scale)
        factor = max(1.0, scale / data.typical_sigma)
        floor, share = noise_parts(eta, factor * data.sigma)
        return type(self)(factor * data.typical_sigma, factor, floor, share)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        trend = np.hypot(self.noise_floor, self.noise_share * eta)
        noise = trend if sigma is None else self.sigma_factor * sigma
        half = self.quantile((1 + level) / 2, freedom) * np.sqrt(noise**2 + variance)
        return eta - half, eta + half

    def quantile(self, probability: float, freedom: float) -> float:
        return float(stdtrit(freedom, probability))


def noise_parts(values: Floats, bars: Floats) -> list[float]:
    """The constant and the proportional part that best give the error bars."""
    from scipy.optimize import nnls

    parts = np.column_stack([1 / bars**2, (values / bars) ** 2])
    sizes = parts.max(axis=0, initial=1e-300)
    return np.sqrt(nnls(parts / sizes, np.ones(len(bars)))[0] / sizes).tolist()
