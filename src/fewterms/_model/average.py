"""The weighted average of many formulas, which keeps what one winner throws away."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.curvature import row_chunks


@dataclass(frozen=True, eq=False)
class Average:
    """One wild member would spoil a plain average, so this one is winsorised.

    At each point, a member counts as at most `reach` from the members' weighted median.
    """

    predictors: tuple[Tree, ...]
    weights: Floats
    reach: float  # the noise's standard deviation, on the predictor's scale

    def moments(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the members' predictors."""
        moments = np.empty((2, len(X)))
        for chunk in row_chunks(len(X), len(self.weights)):
            values = np.array([numpy_values(tree, X[chunk]) for tree in self.predictors])
            moments[:, chunk] = winsorised_moments(values, self.weights, self.reach)
        return moments[0], moments[1]

    def disagreement(self, X: Floats, eta: Floats, columns: Ints) -> Floats:
        """The mean squared distance from `eta` of the members that read only these columns.

        What other columns would explain is part of a formula's noise already.
        """
        is_rival = np.array([np.isin(tree.used_columns, columns).all() for tree in self.predictors])
        if not is_rival.any():
            return np.zeros(len(eta))
        rivals = tuple(compress(self.predictors, is_rival))
        mean, variance = type(self)(rivals, self.weights[is_rival], self.reach).moments(X)
        return self.weights[is_rival].sum() * np.nan_to_num(variance + (mean - eta) ** 2)

    @property
    def used_columns(self) -> Ints:
        return np.unique(np.concatenate([tree.used_columns for tree in self.predictors]))

    def with_columns(self, columns: Ints) -> Self:
        trees = tuple(tree.with_columns(columns) for tree in self.predictors)
        return type(self)(trees, self.weights, self.reach)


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
