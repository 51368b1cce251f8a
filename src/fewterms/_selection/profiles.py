"""Intervals from the profile of a penalised likelihood, which need not be symmetric."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from fewterms._common.arrays import Floats
from fewterms._model.fitting import Effort, Optimum, Prior, minimise
from fewterms._model.observations import Observations

_EFFORT = Effort(40, 1e-7)
_MOST_TRIES = 25
_CLOSE = 0.01  # of the root of the deviance; one more secant step is then all but exact


class _Slice(NamedTuple):
    """The parameters `origin + basis @ free`, as a predictor and as a prior on what is free."""

    slopes: Floats
    prior: Prior
    basis: Floats
    origin: Floats

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        return self.slopes @ (self.origin + self.basis @ parameters), self.slopes @ self.basis

    @property
    def precisions(self) -> Floats | None:
        whole = self.prior.precisions
        return None if whole is None else whole @ self.basis**2

    def loss(self, fit: Optimum, data: Observations) -> float:
        return self.prior.loss(self._whole(fit), data)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.prior.gradient(self._whole(fit), data) @ self.basis

    def _whole(self, fit: Optimum) -> Optimum:
        parameters = self.origin + self.basis @ fit.parameters
        return fit._replace(parameters=parameters, slopes=self.slopes)


def profile_interval(
    fit: Optimum, data: Observations, prior: Prior, root: Floats, direction: Floats, reach: float
) -> tuple[float, float]:
    """The values of `direction @ parameters` whose best fit is `reach**2` worse in deviance."""
    size = np.abs(direction).max()
    unit = direction / size
    error = float(np.linalg.norm(unit @ root))
    # To second order, the other parameters follow along this line, by one standard error.
    line = root @ (unit @ root) / error
    best = fit.likelihood.loss(fit.eta, data) + prior.loss(fit, data)
    whole = _Slice(fit.slopes, prior, null_space(unit[None, :]), fit.parameters)
    ends = (side * _distance(whole, side * line, fit, data, best, reach) for side in (-1, 1))
    lower, upper = (size * (unit @ fit.parameters + error * end) for end in ends)
    return lower, upper


def _distance(
    whole: _Slice, line: Floats, fit: Optimum, data: Observations, best: float, reach: float
) -> float:
    """How many steps of `line` reach the end. The root of the deviance is nearly straight in it."""
    inside, outside, last = 0.0, math.inf, (0.0, 0.0)
    distance, free = reach / 2, np.zeros(whole.basis.shape[1])
    for _ in range(_MOST_TRIES):
        part = whole._replace(origin=whole.origin + distance * line)
        trial = minimise(part, free, data, fit.likelihood, _EFFORT, part)
        height = math.sqrt(2 * max(trial.loss - best, 0))
        inside, outside = (distance, outside) if height < reach else (inside, distance)
        slope = (height - last[1]) / (distance - last[0])
        ahead = min(distance + (reach - height) / slope, 2 * distance) if slope > 0 else math.nan
        if abs(height - reach) < _CLOSE:
            return ahead if slope > 0 else distance
        if not inside < ahead < outside:
            ahead = min((inside + outside) / 2, 2 * distance)
        last, free = (distance, height), trial.parameters * (ahead / distance)
        distance = ahead
    return distance
