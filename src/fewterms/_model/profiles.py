"""Profile likelihood: how far each constant can move, with the others refitted at every step."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature, standard_errors, weighted_gram
from fewterms._model.fitting import Effort, Optimum, Predictor, Prior, minimise
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

LEVELS = np.array([0.9, 0.95, 0.99])

_MOST_TRACED = 40  # parameters; the work grows with the fourth power of their number
_REFIT_STEPS, _REFIT_DEVIANCE = 40, 1e-3
_MOST_REFITS = 24
_NEAR_ENOUGH = 0.01  # of the signed root of the deviance
_FARTHEST_STRIDE = 4.0
_LEVELLED_OFF = 0.02  # a stride that gains less than this share of what is lacking
_ROUNDING_NOISE = 1e4  # resolutions, below which rounding would show in the deviance
_TAKES_PART = 1e-5  # of a flat direction


class Profile(NamedTuple):
    reaches: Floats  # [parameter, down or up, level]: how far each interval extends
    flat_directions: Floats  # [parameter, k]: moves that change no prediction

    def reaches_at(self, size: float, sizes: Floats, errors: Floats) -> Floats:
        """`[down or up, parameter]` for a quantile, given those of the levels that were traced."""
        ratios = [np.array([errors, errors]), *(self.reaches / sizes).T]
        shares = [np.interp(size, [0, *sizes], row) for row in np.eye(len(ratios))]
        parts = [share * each for share, each in zip(shares, ratios, strict=True) if share]
        return size * np.sum(parts, axis=0)


def quantile(level: Floats | float, likelihood: Likelihood, freedom: float) -> Floats:
    """How many standard errors an interval extends to each side."""
    share = (1 + np.asarray(level)) / 2
    return np.asarray(stdtrit(freedom, share) if likelihood.has_scale else ndtri(share))


@np.errstate(all="ignore")
def profile(
    predictor: Predictor,
    parameters: Floats,
    limits: Floats,
    data: Observations,
    likelihood: Likelihood,
    freedom: float,
    prior: Prior | None = None,
    untraced: Collection[int] = (),
) -> Profile:
    """`parameters` are the optimum, and `likelihood` is calibrated to it.

    The parameters numbered in `untraced` get Wald's intervals.
    """
    if not len(parameters):
        return Profile(np.zeros((0, 2, len(LEVELS))), np.zeros((0, 0)))

    def refit(start: Floats, within: Floats, steps: int = _REFIT_STEPS) -> Optimum:
        effort = Effort(steps, _REFIT_DEVIANCE / data.count)
        return minimise(
            predictor, start, data, likelihood, effort, prior, limits=within, holds_likelihood=True
        )

    best = refit(parameters, limits, steps=0)
    quadratic = likelihood.expand(best.eta, data)
    precisions = prior.precisions if prior else None
    root = Curvature.of(best.slopes, quadratic, precisions).root
    flat = _flat_directions(best.slopes, quadratic.weights, precisions, root.shape[1])
    errors, targets = standard_errors(root), quantile(LEVELS, likelihood, freedom)
    reaches = np.repeat(np.outer(errors, targets)[:, None], 2, axis=1)
    is_exact = data.mean_squared_error(likelihood.mean(best.eta)) ** 0.5 < (
        _ROUNDING_NOISE * data.resolution
    )
    is_traceable = len(errors) <= _MOST_TRACED and not is_exact
    for number, error in enumerate(errors):
        if flat[number].any():
            reaches[number] = np.inf
        elif is_traceable and number not in untraced and 0 < error < np.inf:
            heading = root @ (root[number] / error) / error
            for side in (0, 1):
                trace = _Trace(refit, best, limits, number, side, heading, error)
                reaches[number, side] = [trace.reach(target) for target in targets]
    return Profile(reaches, flat)


def _flat_directions(slopes: Floats, weights: Floats, prior: Floats | None, rank: int) -> Floats:
    count = slopes.shape[1]
    if rank == count:
        return np.zeros((count, 0))
    sizes = np.abs(slopes).max(axis=0)
    sizes[sizes < 1e-150] = 1.0
    gram = weighted_gram(slopes / sizes, weights)
    gram += 0.0 if prior is None else prior / sizes / sizes[:, None]
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    axes = np.linalg.eigh(gram / norms / norms[:, None])[1][:, : count - rank]
    return np.where(np.abs(axes) > _TAKES_PART, axes, 0.0) / (sizes * norms)[:, None]


class _Point(NamedTuple):
    distance: float
    height: float  # the root of the deviance from the optimum
    parameters: Floats


class _Trace:
    """One constant's profile to one side, followed outward."""

    def __init__(
        self,
        refit: Callable[[Floats, Floats], Optimum],
        best: Optimum,
        limits: Floats,
        number: int,
        side: int,
        heading: Floats,
        error: float,
    ) -> None:
        self._refit, self._best, self._limits, self._number = refit, best, limits, number
        self._sign = 2 * side - 1
        self._room = abs(limits[side, number] - best.parameters[number])
        self._inside = _Point(0.0, 0.0, best.parameters)
        self._heading, self._stride = self._sign * heading, error  # for each unit, and of height
        self._is_open = False

    def reach(self, target: float) -> float:
        """The distance at which the height is `target`. Ask for the lowest first."""
        outside, is_stale, stalls = None, False, 0
        for _ in range(_MOST_REFITS):
            inside = self._inside
            if self._is_open or inside.distance >= self._room:
                return self._room
            lacking = target - inside.height
            if outside is None:
                distance = inside.distance + lacking * self._stride
                distance = min(distance, _FARTHEST_STRIDE * inside.distance or np.inf, self._room)
            elif is_stale and lacking * self._stride > 2 * (outside.distance - inside.distance):
                # The profile does not lead up to it: that refit may have been stuck.
                distance, outside = outside.distance, None
            else:
                share = np.clip(lacking / (outside.height - inside.height), 0.3, 0.95)
                distance = inside.distance + share * (outside.distance - inside.distance)
            point = self._at(distance)
            if point.height > target * (1 + _NEAR_ENOUGH):
                outside, is_stale = point, False
                continue
            is_stale = True
            step, gain = distance - inside.distance, point.height - inside.height
            self._heading = (point.parameters - inside.parameters) / (step or np.inf)
            self._inside, self._stride = point, step / gain if gain > 0 else np.inf
            if point.height > target * (1 - _NEAR_ENOUGH):
                nudge = (target - point.height) * min(self._stride, 2 * distance / target)
                return min(distance + nudge, self._room)
            stalls = stalls + 1 if outside is None and gain < _LEVELLED_OFF * lacking else 0
            self._is_open = stalls > 2
        return self._room if outside is None else self._inside.distance

    def _at(self, distance: float) -> _Point:
        inside, limits = self._inside, self._limits.copy()
        limits[:, self._number] = self._best.parameters[self._number] + self._sign * distance
        fit = self._refit(inside.parameters + self._heading * (distance - inside.distance), limits)
        if fit.loss == np.inf:
            fit = self._refit(inside.parameters, limits)
        return _Point(distance, np.sqrt(2 * max(fit.loss - self._best.loss, 0.0)), fit.parameters)
