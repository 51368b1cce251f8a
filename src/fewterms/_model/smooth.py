"""A smooth function of the columns, as weights on a fixed basis. It holds no training row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints

WAVES = 6  # in each column's curve
_ROOM = 1.5  # their longest half period, in ranges of the column
_SMOOTHNESS = 1.5  # the power of its frequency with which a wave's size falls
_MARGIN = 0.1  # of a column's range: past it only the lines go on, and
_SQUEEZE = 2.0  # after so many standard deviations, only as a logarithm does


@dataclass(frozen=True, eq=False)
class Basis:
    """Lines, their products, a curve in each column, and ripples in all, which make a surface.

    A column is read as asinh((x - origin) / unit), standardised.
    """

    columns: Ints
    scales: Floats  # [origin, unit, centre, deviation, lowest or highest; column]
    curved: Ints  # the places of the columns that have a curve
    paired: int  # so many of the first have products
    ripples: Floats  # [each column's frequency and then the phase, ripple]

    @cached_property
    def pairs(self) -> Ints:
        first, second = np.triu_indices(self.paired)
        return np.array([first, second])[:, (first < second) | np.isin(first, self.curved)]

    @property
    def sizes(self) -> list[int]:
        """Of its four parts."""
        return [
            len(self.columns),
            self.pairs.shape[1],
            WAVES * len(self.curved),
            self.ripples.shape[1],
        ]

    def values(self, X: Floats, read: Bools | bool = True) -> Floats:
        """`[row, term]`. A column that is not `read` is at its centre."""
        origin, unit, centre, deviation, low, high = self.scales
        z = np.where(
            read, (np.arcsinh((X[:, self.columns] - origin) / unit) - centre) / deviation, 0.0
        )
        z = z.clip(low, high) + _SQUEEZE * np.arcsinh((z - z.clip(low, high)) / _SQUEEZE)
        near = z.clip(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
        places = ((2 * near - low - high) / (high - low) / _ROOM + 1)[:, self.curved, None]
        frequencies = 1 + np.arange(WAVES) / 2
        waves = np.sin(np.pi * places * frequencies) * frequencies**-_SMOOTHNESS
        ripples = np.cos(np.c_[z, np.ones(len(z))] @ self.ripples)
        products = near[:, self.pairs[0]] * near[:, self.pairs[1]]
        return np.hstack([z, products, waves.reshape(len(z), WAVES * len(self.curved)), ripples])


@dataclass(frozen=True, eq=False)
class Smooth:
    basis: Basis
    weights: Floats
    level: float
    unit: float = 0.0  # if it has one, the sum is asinh(value / unit)
    ceiling: float = np.inf  # of the sum

    def at(self, X: Floats, columns: Ints | None = None) -> Floats:
        """With `columns`, all others are held at their centres."""
        read = True if columns is None else np.isin(self.basis.columns, columns)
        total = np.minimum(self.level + self.basis.values(X, read) @ self.weights, self.ceiling)
        return self.unit * np.sinh(total) if self.unit else total

    def with_columns(self, columns: Ints) -> Self:
        return replace(self, basis=replace(self.basis, columns=columns[self.basis.columns]))
