"""A log-likelihood to second order, and how well it determines the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats

_CHUNK_CELLS = 2**21
_DEPENDENT = 1e-15  # an eigenvalue of the parameters' correlation matrix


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


class Curvature(NamedTuple):
    """An information matrix whose inverse is `axes @ diag(1 / eigenvalues) @ axes.T`.

    Directions that the data say nothing about are left out.
    """

    axes: Floats
    eigenvalues: Floats

    @classmethod
    def of(cls, slopes: Floats, quadratic: Quadratic, prior: Floats | None = None) -> Self:
        """`prior` holds a normal prior's precision: one for each parameter, or a matrix."""
        # Scaled twice, so that no square overflows and no parameter's units matter.
        sizes = np.abs(slopes).max(axis=0, initial=1e-300)
        if prior is not None:  # It may be all that is known of a parameter.
            sizes[(sizes == 1e-300) & ((prior if prior.ndim == 1 else prior.diagonal()) > 0)] = 1.0
        gram = quadratic.information(slopes / sizes)
        if prior is not None:
            gram += (prior if prior.ndim == 2 else np.diag(prior)) / sizes / sizes[:, None]
        diagonal = gram.diagonal()
        norms = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        correlations = gram / norms / norms[:, None]
        # What has overflowed is a direction about which nothing can be said.
        correlations[~np.isfinite(correlations)] = 0.0
        eigenvalues, axes = np.linalg.eigh(correlations)
        kept = eigenvalues > _DEPENDENT * max(1, len(eigenvalues))
        return cls(axes[:, kept] / sizes[:, None] / norms[:, None], eigenvalues[kept])

    @classmethod
    def of_least_squares(cls, slopes: Floats, weights: Floats) -> Self:
        return cls.of(slopes, Quadratic(np.zeros_like(weights), weights))

    @property
    def root(self) -> Floats:
        """R, where `R @ R.T` is the inverse: the parameters' covariance."""
        return self.axes / np.sqrt(self.eigenvalues)


def standard_errors(covariance_root: Floats) -> Floats:
    return np.hypot.reduce(covariance_root, axis=1, initial=0.0)
