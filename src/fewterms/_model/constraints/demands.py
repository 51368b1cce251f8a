"""What the user knows of a formula's shape: `monotonic_cst` and `target_range`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, number
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.average import Average
from fewterms._model.constraints.monotone import Monotone
from fewterms._model.constraints.target_range import Limit
from fewterms._model.likelihoods import Likelihood

_ROUNDING = 1e-14


class Demands(NamedTuple):
    directions: tuple[int, ...]  # for each column: 1 to rise, -1 to fall, and 0 for either
    names: tuple[str, ...]  # of the columns
    floor: float = -np.inf
    ceiling: float = np.inf

    def monotone(self, box: Floats) -> list[Monotone]:
        return [
            Monotone(box, column, direction, self.names[column])
            for column, direction in enumerate(self.directions)
            if direction and box[0, column] < box[1, column]
        ]

    def limits(self, box: Floats) -> list[Limit]:
        ends = ((self.floor, 1), (self.ceiling, -1))
        return [Limit(box, value, direction) for value, direction in ends if np.isfinite(value)]

    def constraints(self, box: Floats) -> list[Monotone | Limit]:
        return [*self.monotone(box), *self.limits(box)]

    def with_columns(self, columns: Ints) -> "Demands":
        """For a table that has only these."""
        directions = tuple(self.directions[column] for column in columns)
        return self._replace(directions=directions, names=tuple(self.names[c] for c in columns))

    def predictor_range(self, likelihood: Likelihood) -> tuple[float, float]:
        """A hair inside, so that the way back through the link does not round to outside."""
        low, high = (
            numpy_values(likelihood.predictor_tree(number(end)), np.zeros((1, 0)))[0]
            for end in (self.floor, self.ceiling)
        )
        return (
            low + _ROUNDING * abs(low) if np.isfinite(low) else -np.inf,
            high - _ROUNDING * abs(high) if np.isfinite(high) else np.inf,
        )

    def confined(self, average: Average, likelihood: Likelihood) -> Average:
        """A winsorised mean lies between its members, and is monotone where they all are."""
        ends = self.predictor_range(likelihood)
        return replace(average, predictors=tuple(cut_off(t, *ends) for t in average.predictors))


def cut_off(formula: Tree, floor: float, ceiling: float) -> Tree:
    for name, end in (("max", floor), ("min", ceiling)):
        formula = applied(name, formula, number(end)) if np.isfinite(end) else formula
    return formula
