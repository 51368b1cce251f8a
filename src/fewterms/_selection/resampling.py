"""Drawing rows as if each were written out as often as its weight says. A sample is new weights."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from fewterms._arrays import Floats, Ints
from fewterms._model.observations import Observations

# With more repeats than this, dealing each at random makes parts as good as equal.
_MOST_SHUFFLED_REPEATS = 100_000


def row_copies(weights: Floats) -> Ints:
    """How many observations each row stands for. They share its weight equally."""
    return np.maximum(weights.round(), 1).astype(np.int64)


def reweighted(data: Observations, weights: Floats) -> Observations:
    """A sample's rows, with its weights."""
    return replace(data.take(weights > 0), weights=weights[weights > 0])


class Resampler(NamedTuple):
    """A unit is drawn whole: a group of rows or, without groups, one copy of a row."""

    units: Ints  # of each row
    copies: Ints  # of each unit
    weights: Floats  # of one copy of each row

    @classmethod
    def of(cls, weights: Floats, row_groups: Ints) -> Self:
        """`row_groups` are numbered from 0 without gaps."""
        groups = row_groups.max() + 1
        if groups < len(weights):
            return cls(row_groups, np.ones(groups, np.int64), weights)
        copies = row_copies(weights)
        return cls(np.arange(len(weights)), copies, weights / copies)

    @property
    def size(self) -> int:
        return int(self.copies.sum())

    def bootstrap(self, random: Generator) -> Floats:
        return random.multinomial(self.size, self.copies / self.size)[self.units] * self.weights

    def split(self, parts: int, random: Generator) -> Floats:
        """`[part, row]`: disjoint samples of one size. The remainder is in none of them."""
        if self.size - len(self.copies) > _MOST_SHUFFLED_REPEATS:
            counts = random.multinomial(self.copies, np.full(parts, 1 / parts)).T
        else:
            dealt = random.permutation(self.size) // max(self.size // parts, 1)
            starts = self.copies.cumsum() - self.copies
            counts = np.add.reduceat(dealt == np.arange(parts)[:, None], starts, axis=1)
        return counts[:, self.units] * self.weights
