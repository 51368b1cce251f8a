"""The random data of a measurement, which is the same for every tree.

An experiment takes 2n consecutive points from a pool of random points, going round if need be,
and 2n consecutive labels from a long run of random ones. Labels are -1 and 1 here.

These are the labels after the first half has been flipped, which are just as random. A model that
gets a share e of them wrong has error rates on the two halves' own labels that differ by 1 - 2e.
"""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints

RATIOS = np.array([0.5, 1, 2, 4, 8, 16, 32])  # n / h'
REPEATS = 20
FEWEST_POINTS = 16  # of the pool, on which a family must be defined to be measured


class Draws(NamedTuple):
    labels: Floats
    first_label: Ints  # [size, repeat]
    first_point: Ints  # [size, repeat], to be taken modulo the pool's length
