"""A measurement's random data, and the VC dimension that fits its deviations.

An experiment takes 2n consecutive points from a pool of random points, going round if need be,
and 2n consecutive labels from a long run of random ones. Labels are -1 and 1 here.

These are the labels after the first half has been flipped, which are just as random. A model that
gets a share e of them wrong has error rates on the two halves' own labels that differ by 1 - 2e.
"""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.jit import kernel, routine

RATIOS = np.array([0.5, 1, 2, 4, 8, 16, 32])  # n / h'
REPEATS = 20
FEWEST_POINTS = 16  # of the pool, on which a family must be defined to be measured

_A, _B, _K = 0.16, 1.2, 0.14928  # Vapnik, Levin and Le Cun's constants, as the paper gives them
_GOLDEN = (math.sqrt(5) - 1) / 2
_LOG_TOLERANCE = 1e-4


class Draws(NamedTuple):
    labels: Floats
    first_label: Ints  # [size, repeat]
    first_point: Ints  # [size, repeat], to be taken modulo the pool's length


@routine
def expected_deviation(ratio: float) -> float:
    """The largest difference between two error rates that is expected at n / h = `ratio`."""
    if ratio < 0.5:
        return 1.0
    growth = (math.log(2 * ratio) + 1) / (ratio - _K)
    return _A * growth * (math.sqrt(1 + _B / growth) + 1)


@routine
def _misfit(log_h: float, sizes: Ints, means: Floats, repeats: Ints) -> float:
    h = math.exp(log_h)
    total = 0.0
    for point in range(len(sizes)):
        total += repeats[point] * (means[point] - expected_deviation(sizes[point] / h)) ** 2
    return total


@routine
def _best_dimension(sizes: Ints, means: Floats, repeats: Ints) -> float:
    """Golden-section search, from nearly 0 up to where the curve is flat at every size."""
    low, high = math.log(0.01), math.log(2.0 * sizes[-1])
    inner = low + _GOLDEN * (high - low)
    least = _misfit(inner, sizes, means, repeats)
    while abs(high - low) > _LOG_TOLERANCE:
        probe = high + _GOLDEN * (low - high)
        misfit = _misfit(probe, sizes, means, repeats)
        if misfit < least:
            high, inner, least = inner, probe, misfit
        else:
            low, high = high, probe
    return math.exp(inner)


@routine
def _summarise(deviations: Floats, repeats: Ints, means: Floats) -> None:
    for point in range(len(repeats)):
        total = 0.0
        for repeat in range(repeats[point]):
            total += deviations[point, repeat]
        means[point] = total / max(repeats[point], 1)


@routine
def _scatter(deviations: Floats, repeats: int, expected: float) -> float:
    total = 0.0
    for repeat in range(repeats):
        total += (deviations[repeat] - expected) ** 2
    return total


@kernel
def fit_dimension(sizes: Ints, deviations: Floats, repeats: Ints, means: Floats) -> float:
    """The h whose curve best fits the first `repeats[point]` deviations at each size.

    Where `deviations` holds more repeats than that, the design is made non-uniform: one repeat at
    a time moves from the size that fits worst to the one that fits best, while the total squared
    misfit falls. `repeats` and `means` are left as the final design has them.
    """
    best_h, least = 0.0, math.inf
    worst, best = 0, 0
    while True:
        _summarise(deviations, repeats, means)
        h = _best_dimension(sizes, means, repeats)
        total, highest, lowest = 0.0, -1.0, math.inf
        giver, taker = -1, -1
        for point in range(len(sizes)):
            expected = expected_deviation(sizes[point] / h)
            scatter = _scatter(deviations[point], repeats[point], expected)
            total += scatter
            scatter /= repeats[point]
            if repeats[point] > 2 and scatter > highest:
                giver, highest = point, scatter
            if repeats[point] < deviations.shape[1] and scatter < lowest:
                taker, lowest = point, scatter
        if total >= least:
            repeats[worst] += 1
            repeats[best] -= 1
            _summarise(deviations, repeats, means)
            return best_h
        if giver < 0 or taker < 0:
            return h
        best_h, least, worst, best = h, total, giver, taker
        repeats[worst] -= 1
        repeats[best] += 1
