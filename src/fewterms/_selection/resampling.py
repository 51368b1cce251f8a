"""Drawing rows as if each were written out as often as its weight says. A sample is new weights."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.design import Design

# With more repeats than this, dealing each at random makes parts as good as equal.
_MOST_SHUFFLED_REPEATS = 100_000


def row_copies(weights: Floats) -> Ints:
    """How many observations each row stands for. They share its weight equally."""
    return np.maximum(weights.round(), 1).astype(np.int64)


def resampled(design: Design, weights: Floats) -> Design:
    """The rows of a sample, with its weights. The columns keep the whole table's scale."""
    drawn = weights > 0
    data = replace(design.data, X=design.columns[:0].T, weights=weights).take(drawn)
    by_row = {name: value for name, value in vars(data).items() if name in design._fields}
    return design._replace(columns=design.columns.compress(drawn, axis=1), **by_row)


def has_target(sample: Design) -> bool:
    """Whether a sample still has anything to explain."""
    censored = sample.data.censored
    return bool((sample.y != sample.y[:1]).any()) and (censored is None or not censored.all())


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
