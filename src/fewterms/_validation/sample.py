"""The rows that a model is fitted on or scored on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewterms._arrays import Bools, Floats, Ints

FEWEST_UNITS = 3  # Rows, or groups of rows, that a model can be fitted on.


@dataclass(frozen=True)
class Sample:
    """`X` may have blanks. A yes/no target is 1 or 0, and `groups` count from 0."""

    X: pd.DataFrame
    y: Floats
    sigma: Floats | None = None
    groups: Ints | None = None

    def take(self, rows: Ints | Bools) -> "Sample":
        sigma = None if self.sigma is None else self.sigma[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Sample(self.X.iloc[rows], self.y[rows], sigma, groups)

    @property
    def error_name(self) -> str:
        return "RMSE" if self.sigma is None else "weighted RMSE"

    @property
    def precision(self) -> Floats:
        """How much each row's squared error counts, with a mean of 1."""
        if self.sigma is None:
            return np.ones(len(self.y))
        weights = (self.sigma.min() / self.sigma) ** 2
        return weights / weights.mean()


def typical_values(X: pd.DataFrame, names: pd.Index) -> dict[str, object]:
    """The named columns' medians, or commonest labels: what stands in for a blank."""
    typical: dict[str, object] = {}
    for name in names:
        known = X[name].dropna()
        if X[name].dtype.kind == "f":
            typical[name] = known.median() if len(known) else 0.0
        else:
            typical[name] = known.mode().iloc[0] if len(known) else ""
    return typical
