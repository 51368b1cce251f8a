"""The experiments of a measurement: their sizes and random data, and the fit to the results."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.capacity.curve import fit_dimension
from fewterms._kernels.capacity.draws import RATIOS, REPEATS, Draws
from fewterms._kernels.rows import aligned_zeros

MOST_REPEATS = 2 * REPEATS  # at one size of a non-uniform design
MOST_PARAMETERS = 128
POOL_POINTS = 256
_LABEL_STARTS = 2**15


class ExperimentDesign(NamedTuple):
    seed: int
    uniform: bool = True

    @property
    def repeats(self) -> int:
        """How many experiments to run at each size, for the fit to choose from."""
        return REPEATS if self.uniform else MOST_REPEATS

    @property
    def draws(self) -> Draws:
        return _draws(self.seed)


class Reading(NamedTuple):
    dimension: float
    sizes: Ints
    deviations: Floats  # [size, repeat]; the first `repeats[size]` were used
    repeats: Ints
    means: Floats


@lru_cache(maxsize=4)
def _draws(seed: int) -> Draws:
    rng = np.random.default_rng([seed, 0])
    longest = 2 * int(RATIOS[-1]) * MOST_PARAMETERS
    labels = 2.0 * rng.integers(2, size=_LABEL_STARTS + longest) - 1.0
    shape = (len(RATIOS), MOST_REPEATS)
    return Draws(labels, rng.integers(_LABEL_STARTS, size=shape), rng.integers(2**31, size=shape))


@lru_cache(maxsize=32)
def random_pool(seed: int, inputs: int) -> Floats:
    """`[input, point]` from U[-1, 1]. Families see the same points, as far as they need them."""
    pool = aligned_zeros(inputs, POOL_POINTS)
    pool[:] = np.random.default_rng([seed, 1]).uniform(-1.0, 1.0, pool.shape)
    return pool


@lru_cache(maxsize=32)
def random_values(seed: int, parameters: int) -> Floats:
    """Where families are linearised. Special values such as 0 or 1 would hide some capacity."""
    return np.random.default_rng([seed, 2]).uniform(0.5, 2.0, parameters)


def read_dimension(sizes: Ints, deviations: Floats) -> Reading:
    repeats, means = np.full(len(sizes), REPEATS, dtype=np.int64), np.empty(len(sizes))
    dimension = fit_dimension(sizes, deviations, repeats, means)
    return Reading(dimension, sizes, deviations, repeats, means)
