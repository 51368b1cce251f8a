"""Positive measurements whose error is a share of their size."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods.gaussian import Gaussian
from fewterms._model.observations import Observations


@dataclass(frozen=True)
class Lognormal(Gaussian):
    """log y = eta + normal noise, so the formula, exp(eta), is the median."""

    name = "lognormal"
    describes = "numbers above zero"
    link = "log(mean)"
    inverse_link = "exp(eta)"
    breeds_means = has_relative_errors = True

    def is_least_squares(self, data: Observations) -> bool:
        return False

    def has_fixed_weights(self, data: Observations) -> bool:
        return data.censored is None

    def admits(self, y: Floats) -> Bools:
        return y > 0

    def suits(self, data: Observations) -> bool:
        """Error bars already say how the noise grows."""
        return data.sigma is None and bool(data.y.min() > 0)

    def constant(self, data: Observations) -> float:
        return super().constant(data.logarithms)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        return super().fitted_to(eta, data.logarithms)

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return super().deviances(eta, data.logarithms)

    def least_losses(self, data: Observations) -> Floats | float:
        return super().least_losses(data.logarithms) + data.is_exact * data.logarithms.y

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        return super().expand(eta, data.logarithms)

    def working(self, eta: Floats, data: Observations) -> Observations:
        return Gaussian().working(eta, data.logarithms)

    def breeding_rows(self, eta: Floats, data: Observations) -> Observations:
        """(y - f) / sqrt(y*f) is log(y/f) to third order, and is zero for an exact law."""
        if data.censored is not None:
            logs = self.working(eta, data)
            data = replace(logs, y=np.exp(logs.y), sigma=logs.precisions**-0.5 * np.exp(logs.y))
        relative = 1.0 if data.sigma is None else data.sigma / data.y
        return replace(data, sigma=relative * np.sqrt(data.y) * np.exp(eta / 2))

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        fitted = Gaussian().calibrated(eta, data.logarithms, freedom)
        return type(self)(fitted.scale, fitted.sigma_factor, noise_floor=fitted.scale)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        relative = None if sigma is None else sigma / np.exp(eta)
        lower, upper = super().interval(eta, variance, level, freedom, relative)
        return np.exp(lower), np.exp(upper)

    def describe_noise(self) -> str:
        percent = float(f"{100 * self.scale:.2g}")
        return (
            f"The errors are relative, about {percent:g}% of the value (the lognormal "
            "family), and the formula gives the median."
        )
