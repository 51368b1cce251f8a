"""Likelihoods in which the formula only multiplies a baseline: of hazards, or of odds."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from fewterms._common.arrays import Floats
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

# A slope that varies by less than this share of its size is an intercept's, with rounding.
_FLAT = 1e-12


@dataclass(frozen=True)
class Proportional(Likelihood):
    """At each step of the baseline, a row's log hazard or log odds is `baseline + eta`.

    The baseline's doubt has a part of its own, and a part that follows the formula's constants.
    """

    link = "log(mean)"
    inverse_link = "exp(eta)"
    has_intercept = False

    baseline: tuple[float, ...] = ()
    baseline_variances: tuple[float, ...] = ()
    baseline_slopes: tuple[float, ...] = ()  # [step, direction], flattened

    def __post_init__(self) -> None:
        steps = len(self.baseline)
        if len(self.baseline_variances) not in (0, steps) or len(self.baseline_slopes) % (
            steps or 1
        ):
            raise ValueError("The parts of the baseline differ in length.")

    @abstractmethod
    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> Self: ...

    def suits(self, data: Observations) -> bool:
        return False

    def constant(self, data: Observations) -> float:
        return 0.0

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        return self.with_baseline(eta, np.zeros((len(eta), 0)), data)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """Of the ratio to the baseline."""
        half = ndtri((1 + level) / 2) * np.sqrt(variance)
        return np.exp(eta - half), np.exp(eta + half)

    def step_errors(self, directions: Floats, steps: list[int]) -> Floats:
        """`[row, step]`: the standard error of `baseline + eta`."""
        slopes = np.reshape(self.baseline_slopes, (len(self.baseline), -1))
        followed = np.column_stack([np.sum((directions + slopes[k]) ** 2, axis=1) for k in steps])
        return np.sqrt(followed + np.take(self.baseline_variances, steps))


def contrasts(slopes: Floats, weights: Floats) -> Floats:
    """Centred, and exactly zero for a parameter that moves every row alike."""
    varies = np.ptp(slopes, axis=0) > _FLAT * np.abs(slopes[0])
    return (slopes - weights @ slopes / max(weights.sum(), 1e-300)) * varies
