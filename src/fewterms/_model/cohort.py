"""What a model keeps of its training rows: enough for contrasts, and for new rows with blanks."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from fewterms._common.arrays import Floats, Ints
from fewterms._model.observations import Observations

LANDMARKS = (0.0, 0.1, 0.5, 0.9, 1.0)  # quantiles
_DRAWS = 32
_MOST_COLUMNS = 100  # of which it keeps the correlations


class Cohort(NamedTuple):
    """Of the encoded columns that the model may read."""

    columns: Ints
    landmarks: Floats  # [landmark, column]: values that occur
    means: Floats
    deviations: Floats
    correlations: Floats  # empty if the columns are too many

    @classmethod
    def of(cls, data: Observations, columns: Ints) -> Self:
        X, shares = data.X[:, columns], data.weights / data.count
        landmarks = data.quantiles(X, LANDMARKS) if X.size else np.zeros((len(LANDMARKS), 0))
        sizes = np.abs(X).max(axis=0, initial=0.0)  # against overflow
        sizes[sizes == 0] = 1.0
        means = shares @ (X / sizes) * sizes
        deviations = np.sqrt(shares @ ((X - means) / sizes) ** 2).clip(1e-16) * sizes
        z = ((X - means) / deviations).T
        z = z if len(columns) <= _MOST_COLUMNS else z[:0]
        return cls(columns, landmarks, means, deviations, (z * shares) @ z.T)

    def completed(self, X: Floats, read: Ints) -> Iterator[Floats]:
        """Copies of the rows, with blanks drawn given the other columns that are `read`."""
        places = np.searchsorted(self.columns, read)
        z = (X[:, read] - self.means[places]) / self.deviations[places]
        links = (
            self.correlations[np.ix_(places, places)]
            if len(self.correlations)
            else np.eye(len(read))
        )
        rng, levels = np.random.default_rng(0), ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
        noise = rng.permuted(np.tile(levels, (len(read), 1)), axis=1)
        patterns, kinds = np.unique(np.isnan(z), axis=0, return_inverse=True)
        moves = np.zeros((len(patterns), len(read), _DRAWS))
        for kind, blank in enumerate(patterns):
            slopes = links[blank][:, ~blank] @ np.linalg.pinv(
                links[~blank][:, ~blank], hermitian=True
            )
            z[np.ix_(kinds == kind, blank)] = z[kinds == kind][:, ~blank] @ slopes.T
            sizes, axes = np.linalg.eigh(links[blank][:, blank] - slopes @ links[~blank][:, blank])
            moves[kind, blank] = axes * np.sqrt(sizes.clip(0)) @ noise[blank]
        for draw in range(_DRAWS):
            rows = X.copy()
            drawn = self.means[places] + self.deviations[places] * (z + moves[kinds, :, draw])
            rows[:, read] = np.where(
                np.isnan(X[:, read]), drawn.clip(*self.landmarks[[0, -1]][:, places]), X[:, read]
            )
            yield rows
