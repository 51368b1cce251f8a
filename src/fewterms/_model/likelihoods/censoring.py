"""Measurements of which some are known only to lie past a limit: Tobit's model, and its t."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, erfcx, log_ndtr, stdtr

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.observations import Observations

_NEWTON_STEPS, _CONVERGED = 60, 1e-4
_LARGEST_MISS = 1e30  # in scales; a t's tail there still fits in a float
_ROUNDING = 1e-12
_LEAST_CURVATURE = 0.1  # for each exact row, in the logarithm of the scale


class RowTerms(NamedTuple):
    """Each row's loss and its derivatives, by how many scales the predictor lies above `y`."""

    losses: Floats
    slopes: Floats
    curvatures: Floats
    weights: Floats  # the curvatures, or a positive stand-in


# Called with those distances, `[..., row]`, and with `censored`.
Noise = Callable[[Floats, Ints], RowTerms]


def normal_terms(misses: Floats, sides: Ints) -> RowTerms:
    cut = np.flatnonzero(sides)
    margins = sides[cut] * misses[..., cut]
    hazards = math.sqrt(2 / math.pi) / erfcx(-margins / math.sqrt(2))
    losses, slopes, curvatures = misses**2 / 2, misses.copy(), np.ones_like(misses)
    losses[..., cut], slopes[..., cut] = -log_ndtr(margins), -sides[cut] * hazards
    curvatures[..., cut] = (hazards * (hazards + margins)).clip(0, 1)
    return RowTerms(losses, slopes, curvatures, curvatures)


def student_terms(freedom: Floats | float, misses: Floats, sides: Ints) -> RowTerms:
    cut, v = np.flatnonzero(sides), freedom
    weights = (v + 1) / (v + misses**2)
    losses, slopes = (v + 1) / 2 * np.log1p(misses**2 / v), weights * misses
    curvatures = weights * (v - misses**2) / (v + misses**2)
    margins = sides[cut] * misses[..., cut]
    tails, falls = stdtr(v, margins), weights[..., cut] * margins
    hazards = np.exp(-losses[..., cut] - np.log(v) / 2 - betaln(v / 2, 0.5)) / tails
    losses[..., cut], slopes[..., cut] = -np.log(tails), -sides[cut] * hazards
    curvatures[..., cut] = hazards * (hazards + falls)
    # Far on the wrong side of its limit, a row is discounted as a wild exact one is.
    weights[..., cut] = np.maximum(curvatures[..., cut], -hazards * falls / v)
    return RowTerms(losses, slopes, curvatures, weights)


def standard_misses(eta: Floats, data: Observations, scale: Floats | float) -> Floats:
    misses = (eta - data.y) * np.sqrt(data.precisions) / scale
    return misses.clip(-_LARGEST_MISS, _LARGEST_MISS)


def fitted_scales(
    noise: Noise, start: Floats, eta: Floats, data: Observations, sides: Ints
) -> tuple[Floats, Floats]:
    """From each of the scales `start`: the most likely one, and the loss but for a constant."""
    exact, scales = data.weights @ (sides == 0), start
    for _ in range(_NEWTON_STEPS):
        misses = standard_misses(eta, data, scales[:, None])
        terms = noise(misses, sides)
        losses = terms.losses @ data.weights + exact * np.log(scales)
        pull = (terms.slopes * misses) @ data.weights
        curvature = pull + (terms.curvatures * misses**2) @ data.weights
        step = ((pull - exact) / np.maximum(curvature, _LEAST_CURVATURE * exact)).clip(-1, 1)
        scales, before = np.maximum(scales * np.exp(step), data.resolution), scales
        if not np.abs(scales / before - 1).max() > _CONVERGED:
            break
    return scales, losses


@dataclass(frozen=True, eq=False)
class _ScaleProfiled(Quadratic):
    """With censored rows, doubt about the scale spills into the predictor."""

    curvatures: Floats
    crossed: Floats
    scale_information: float

    def information(self, slopes: Floats) -> Floats:
        shared = self.crossed @ slopes
        lost = np.outer(shared, shared) / self.scale_information
        profile = (slopes.T * self.curvatures) @ slopes - lost
        # Far from the best fit, the profile need not curve upwards.
        if np.isfinite(profile).all() and self.scale_information > 0:
            sizes = np.linalg.eigvalsh(profile)
            if sizes.min(initial=0.0) >= -_ROUNDING * sizes.max(initial=0.0):
                return profile
        return weighted_gram(slopes, self.weights)


def expand(noise: Noise, scale: float, eta: Floats, data: Observations, sides: Ints) -> Quadratic:
    misses, rates = standard_misses(eta, data, scale), np.sqrt(data.precisions) / scale
    terms, counts = noise(misses, sides), data.weights
    return _ScaleProfiled(
        scores=-counts * rates * terms.slopes,
        weights=counts * rates**2 * terms.weights,
        curvatures=counts * rates**2 * terms.curvatures,
        # The slopes' part is zero at the best fit, and keeps exact normal rows least squares.
        crossed=counts * rates * (terms.curvatures * misses - terms.slopes),
        scale_information=float(counts @ (terms.curvatures * misses**2 + (sides == 0))),
    )
