"""Random streams (SplitMix64). A stream is an array of one uint64.

Each tree or member seeds a stream of its own from the run's seed and its index, so that the
number of threads never changes a result.
"""

import math

import numpy as np

from fewterms._common.arrays import Words
from fewterms._kernels.jit import routine

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@routine
def scramble(word: np.uint64) -> np.uint64:
    """A bijection on 64-bit words in which every input bit affects every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@routine
def seed_stream(stream: Words, seed: int, index: int) -> None:
    stream[0] = scramble(scramble(np.uint64(seed) + _GOLDEN_GAMMA) + np.uint64(index))


@routine
def uniform(stream: Words) -> float:
    """A draw from [0, 1)."""
    stream[0] += _GOLDEN_GAMMA
    return float(scramble(stream[0]) >> np.uint64(11)) * 2.0**-53


@routine
def below(stream: Words, count: int) -> int:
    """A draw from 0, 1, ..., count - 1."""
    return int(uniform(stream) * count)


@routine
def normal(stream: Words) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(2.0 * math.pi * uniform(stream))
