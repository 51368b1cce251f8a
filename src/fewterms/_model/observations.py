"""The rows that a model is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.risk_sets import RiskSets

_ROUNDING = 8 * np.finfo(float).eps
# The reciprocal of its square has to fit in a float.
_SMALLEST_ERROR = 1e-150


@dataclass(frozen=True, eq=False)
class Observations:
    """Weights count rows. Error bars, `sigma`, only share the loss out among them."""

    X: Floats
    y: Floats
    weights: Floats
    sigma: Floats | None = None
    exposure: Floats | None = None  # the time or size over which each count was taken
    censored: Ints | None = None  # 1 where the true value is above y, and -1 where it is below
    row_groups: Ints | None = None
    tolerance: float = 0.0  # a smaller error counts as none

    @cached_property
    def count(self) -> float:
        """How many observations the rows stand for."""
        return float(self.weights.sum())

    @cached_property
    def precisions(self) -> Floats:
        """1 / sigma**2, scaled so that the average observation has 1."""
        if self.sigma is None:
            return np.ones(len(self.y))
        precisions = (self.sigma.min() / self.sigma) ** 2
        return precisions * (self.count / (self.weights @ precisions))

    @cached_property
    def relative_weights(self) -> Floats:
        """Each row's part in a mean squared error. They add up to 1."""
        return self.weights * self.precisions / self.count

    @cached_property
    def resolution(self) -> float:
        """An error below this is rounding."""
        sizes = np.abs(self.y) * np.sqrt(self.precisions)
        rounding = _ROUNDING * float(np.median(sizes) or sizes.max())
        return max(self.tolerance, rounding, _SMALLEST_ERROR)

    @cached_property
    def typical_sigma(self) -> float:
        """The error bar of a row of average precision."""
        return 1.0 if self.sigma is None else float(self.sigma[0] * np.sqrt(self.precisions[0]))

    @cached_property
    def logarithms(self) -> Self:
        """With the logarithm of a positive target, and its errors as shares."""
        sigma = None if self.sigma is None else self.sigma / self.y
        tolerance = self.resolution / float(np.median(self.y))
        return replace(self, y=np.log(self.y), sigma=sigma, tolerance=tolerance)

    @cached_property
    def is_exact(self) -> Floats | float:
        """1 for a row that is not censored, and 0 for one that is."""
        return 1.0 if self.censored is None else (self.censored == 0) * 1.0

    @cached_property
    def risk_sets(self) -> RiskSets:
        """With `y` as the time to an event."""
        return RiskSets.of(self.y, self.is_exact * np.ones(len(self.y)), self.weights)

    def mean_square(self, residuals: Floats) -> float:
        """Infinite where one is undefined."""
        with np.errstate(all="ignore"):
            error = float(self.relative_weights @ residuals**2)
        return error if error < np.inf else np.inf

    def mean_squared_error(self, predictions: Floats) -> float:
        """Infinite where a prediction is undefined."""
        return self.mean_square(self.y - predictions)

    def take(self, rows: Ints | Bools | slice) -> Self:
        names = ("X", "y", "weights", "sigma", "exposure", "censored", "row_groups")
        given = (name for name in names if vars(self)[name] is not None)
        return replace(self, **{name: vars(self)[name][rows] for name in given})

    def sample(self, most: int, seed: int) -> Self:
        """At most this many random rows."""
        if len(self.y) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self.y), most, False)))

    def with_columns(self, columns: Ints) -> Self:
        return replace(self, X=self.X[:, columns])
