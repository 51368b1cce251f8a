"""The rows that a model is fitted on or scored on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.observations import Observations

FEWEST_UNITS = 3  # Rows, or groups of rows, that a model can be fitted on.


@dataclass(frozen=True)
class Sample:
    """`X` may have blanks. A yes/no target is 1 or 0, and `groups` count from 0.

    Three or more classes count from 0 too, and `classes` holds their labels.
    """

    X: pd.DataFrame
    y: Floats
    sigma: Floats | None = None
    groups: Ints | None = None
    exposure: Floats | None = None
    censored: Ints | None = None
    classes: tuple[Any, ...] = ()

    def take(self, rows: Ints | Bools) -> "Sample":
        names = ("y", "sigma", "groups", "exposure", "censored")
        taken = {name: vars(self)[name][rows] for name in names if vars(self)[name] is not None}
        return replace(self, X=self.X.iloc[rows], **taken)

    def observations(self, X: Floats, y: Floats | None = None) -> Observations:
        y = self.y if y is None else y
        return Observations(X, y, np.ones(len(y)), self.sigma, self.exposure, self.censored)

    @property
    def target(self) -> NDArray[Any]:
        """As an estimator gets it."""
        return np.take(self.classes, self.y.astype(int)) if self.classes else self.y

    @property
    def extras(self) -> dict[str, Any]:
        """What `fit` is told about each value of the target, by the argument's name."""
        given = {"sigma": self.sigma, "exposure": self.exposure, "censored": self.censored}
        return {name: values for name, values in given.items() if values is not None}

    @property
    def sides(self) -> Ints:
        return np.zeros(len(self.y), np.int64) if self.censored is None else self.censored

    @property
    def horizon(self) -> float:
        """For times to an event: a round time by which about half of the events had happened."""
        median = float(np.median(self.y[self.sides == 0]))
        return min(float(f"{median:.2g}"), float(self.y.max()))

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
