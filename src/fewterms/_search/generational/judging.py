"""What a fitness is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.generational.variation import Population
from fewterms._search.generational.meter import Meter
from fewterms._search.generational.training_set import TrainingSet


@dataclass(frozen=True)
class Context:
    data: TrainingSet
    meter: Meter
    top_share: float
    bound_on: str
    seed: int

    def bounds(self, errors: Floats, dimensions: Floats) -> Floats:
        """The VC bound on each RMSE, whether its factor multiplies the RMSE or the MSE."""
        factors = vc_bound(np.ones(len(errors)), dimensions, self.data.rows)
        if self.bound_on == "mse":
            factors = np.sqrt(factors)
        with np.errstate(all="ignore"):
            return np.where(np.isinf(factors), np.inf, errors * factors)


class Verdict(NamedTuple):
    """One number for each tree. Lower is better."""

    errors: Floats  # training RMSE
    scores: Floats  # comparable between generations
    fronts: Ints | None = None  # where there are two objectives, these rank before the scores
    dimensions: Floats | None = None  # if the fitness used any

    def ranking(self) -> Ints:
        """The trees, best first. The error breaks ties, such as between infinite bounds."""
        fronts = () if self.fronts is None else (self.fronts,)
        return np.lexsort((self.errors, self.scores, *fronts))


Judge = Callable[[Population], Verdict]
Fitness = Callable[[Context], Judge]
