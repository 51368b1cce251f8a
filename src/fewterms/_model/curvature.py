"""A log-likelihood to second order, and how well it determines the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats, Ints

_CHUNK_CELLS = 2**21
# Eigenvalues of the parameters' correlation matrix: one that is rounding, one that has lost half
# of its digits, and one that is rounding even when it is measured again on its own scale.
_DEPENDENT, _FAINT, _DEPENDENT_AT_BEST = 1e-15, 1e-8, 1e-25

_TAKES_PART = 1e-5  # of a flat direction


def row_chunks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows, so that no temporary array is as large as a large table."""
    step = max(1, _CHUNK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def weighted_gram(slopes: Floats, weights: Floats) -> Floats:
    """J'WJ of `slopes[row, parameter]`."""
    if slopes.size <= _CHUNK_CELLS:
        scaled = slopes.T * np.sqrt(weights)
        return scaled @ scaled.T
    gram = np.zeros((slopes.shape[1],) * 2)
    for chunk in row_chunks(*slopes.shape):
        scaled = slopes[chunk].T * np.sqrt(weights[chunk])
        gram += scaled @ scaled.T
    return gram


def group_sums(groups: Ints, values: Floats, count: int = 0) -> Floats:
    """`[group, ...]` from `values[row, ...]`, for at least `count` groups."""
    count, width = max(count, groups.max() + 1), values[0].size
    places = (groups[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(places, values.ravel(), count * width)
    return np.asarray(sums, np.float64).reshape(count, *values.shape[1:])


@dataclass(frozen=True, eq=False)
class Quadratic:
    """By each row's predictor: the log-likelihood's slope, and the size of its curvature."""

    scores: Floats
    weights: Floats

    def information(self, slopes: Floats) -> Floats:
        """About parameters that move the predictors by `slopes[row, parameter]`.

        A likelihood that couples its rows overrides this.
        """
        return weighted_gram(slopes, self.weights)

    def row_scores(self, slopes: Floats) -> Floats:
        """`[row, parameter]`: each row's part in the slope of the log-likelihood."""
        return self.scores[:, None] * slopes

    def group_scores(self, slopes: Floats, groups: Ints) -> Floats:
        """The same for each group of rows."""
        return group_sums(groups, self.row_scores(slopes))

    def decorrelated(self, columns: Floats) -> Floats:
        """`[row, column]`, less what makes the rows of a group alike."""
        return columns

    def recorrelated(self, values: Floats) -> Floats:
        """The inverse of that, for one column."""
        return values

    def whitened(self, slopes: Floats) -> Floats:
        """Independent rows whose squares add up to the information, or nearly."""
        return np.sqrt(self.weights)[:, None] * self.decorrelated(slopes)


class Curvature(NamedTuple):
    """An information matrix whose inverse is `axes @ diag(1 / eigenvalues) @ axes.T`.

    Directions that the data say nothing about are left out, and are the columns of `flat`.
    """

    axes: Floats
    eigenvalues: Floats
    flat: Floats

    @classmethod
    def of(
        cls,
        slopes: Floats,
        quadratic: Quadratic,
        prior: Floats | None = None,
        *,
        is_precise: bool = False,
    ) -> Self:
        """`prior` holds a normal prior's precision for each parameter.

        Squaring costs half the digits, which columns far from zero cannot spare. With `is_precise`
        the faintest directions are measured again, on their own scale.
        """
        # Scaled twice, so that no square overflows and no parameter's units matter.
        sizes = np.abs(slopes).max(axis=0, initial=1e-300)
        sizes[sizes == 1e-300] = 1.0
        gram = quadratic.information(slopes / sizes)
        if prior is not None:
            gram += np.diag(prior / sizes / sizes)
        diagonal = gram.diagonal()
        norms = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        correlations = gram / norms / norms[:, None]
        # What has overflowed is a direction about which nothing can be said.
        is_finite = np.isfinite(correlations)
        eigenvalues, axes = np.linalg.eigh(np.where(is_finite, correlations, 0.0))
        units, least = (sizes * norms)[:, None], _DEPENDENT
        if is_precise and is_finite.all() and (is_faint := eigenvalues < _FAINT).any():
            faint = axes[:, is_faint] / units
            again = quadratic.information(slopes @ faint)
            again += 0.0 if prior is None else (faint.T * prior) @ faint
            eigenvalues[is_faint], turn = np.linalg.eigh(np.nan_to_num(again, posinf=0, neginf=0))
            axes[:, is_faint], least = axes[:, is_faint] @ turn, _DEPENDENT_AT_BEST
        kept = eigenvalues > least * max(1, len(eigenvalues))
        if kept.all():
            return cls(axes / units, eigenvalues, axes[:, :0])
        flat = np.where(np.abs(axes[:, ~kept]) > _TAKES_PART, axes[:, ~kept], 0.0)
        return cls(axes[:, kept] / units, eigenvalues[kept], flat / units)

    @classmethod
    def of_least_squares(cls, slopes: Floats, weights: Floats, *, is_precise: bool = False) -> Self:
        return cls.of(slopes, Quadratic(np.zeros_like(weights), weights), is_precise=is_precise)

    @property
    def root(self) -> Floats:
        """R, where `R @ R.T` is the inverse: the parameters' covariance."""
        return self.axes / np.sqrt(self.eigenvalues)


def standard_errors(covariance_root: Floats) -> Floats:
    return np.hypot.reduce(covariance_root, axis=1, initial=0.0)
