"""The weighted average of formulas and smooth functions, which keeps what one winner loses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.building import applied, number
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.curvature import row_chunks
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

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


@dataclass(frozen=True, eq=False)
class Average:
    """One wild member would spoil a plain average, so this one is winsorised.

    At each point, a member counts as at most `reach` from the members' weighted median.
    """

    predictors: tuple[Tree, ...]
    weights: Floats  # of the predictors, and then of the references
    reach: float  # the noise's standard deviation, on the predictor's scale
    references: tuple[Smooth, ...] = ()

    def moments(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the members' predictors."""
        return self._moments(X, self.weights)

    def disagreement(self, X: Floats, eta: Floats, columns: Ints) -> Floats:
        """The members' mean squared distance from `eta`, as far as they read only these columns.

        What other columns would explain is part of a formula's noise already.
        """
        is_rival = [np.isin(tree.used_columns, columns).all() for tree in self.predictors]
        weights = self.weights * np.r_[is_rival, np.ones(len(self.references))]
        mean, variance = self._moments(X, weights, columns)
        return weights.sum() * np.nan_to_num(variance + (mean - eta) ** 2)

    @property
    def used_columns(self) -> Ints:
        read = [
            *(tree.used_columns for tree in self.predictors),
            *(each.basis.columns for each in self.references),
        ]
        return np.unique(np.concatenate(read))

    def aligned(self, likelihood: Likelihood, data: Observations) -> Self:
        """Where only ratios matter, with every member 0 at the reference row."""
        if likelihood.has_intercept:
            return self
        row = data.median_row[None]
        trees = (
            applied("sub", tree, number(numpy_values(tree, row)[0], free=True))
            for tree in self.predictors
        )
        smooths = (replace(each, level=each.level - each.at(row)[0]) for each in self.references)
        return replace(self, predictors=tuple(trees), references=tuple(smooths))

    def with_columns(self, columns: Ints) -> Self:
        return replace(
            self,
            predictors=tuple(tree.with_columns(columns) for tree in self.predictors),
            references=tuple(each.with_columns(columns) for each in self.references),
        )

    def _moments(
        self, X: Floats, weights: Floats, columns: Ints | None = None
    ) -> tuple[Floats, Floats]:
        moments = np.empty((2, len(X)))
        width = len(weights) + sum(len(each.weights) for each in self.references)
        for chunk in row_chunks(len(X), width):
            values = [numpy_values(tree, X[chunk]) for tree in self.predictors]
            values += [each.at(X[chunk], columns) for each in self.references]
            moments[:, chunk] = winsorised_moments(np.array(values), weights, self.reach)
        return moments[0], moments[1]


@np.errstate(all="ignore")
def winsorised_moments(values: Floats, weights: Floats, reach: float) -> tuple[Floats, Floats]:
    """Of `values[member, point]`. Where a member is undefined, the others share its weight."""
    shares = weights[:, None] * np.isfinite(values)
    shares /= shares.sum(axis=0)
    order, points = values.argsort(axis=0), np.arange(values.shape[1])
    is_past_half = np.take_along_axis(shares, order, axis=0).cumsum(axis=0) >= 0.5 - 1e-9
    median = values[order[is_past_half.argmax(axis=0), points], points]
    offsets = np.nan_to_num(values - median).clip(-reach, reach)
    mean = np.sum(shares * offsets, axis=0)
    return median + mean, np.sum(shares * (offsets - mean) ** 2, axis=0)
