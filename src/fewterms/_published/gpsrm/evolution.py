"""GPSRM's generations, and what a fitness function is given and gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._kernels.generational.variation import Population
from fewterms._published.gpsrm.population import Meter, Nursery, TrainingSet, tree_of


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


class Evaluation(NamedTuple):
    """One number for each tree. Lower is better."""

    errors: Floats  # training RMSE
    scores: Floats  # comparable between generations
    fronts: Ints | None = None  # where there are two objectives, these rank before the scores
    dimensions: Floats | None = None  # if the fitness used any

    def ranking(self) -> Ints:
        """The trees, best first. The error breaks ties, such as between infinite bounds."""
        fronts = () if self.fronts is None else (self.fronts,)
        return np.lexsort((self.errors, self.scores, *fronts))


Evaluator = Callable[[Population], Evaluation]
Fitness = Callable[[Context], Evaluator]


class Champion(NamedTuple):
    """A generation's best tree."""

    tree: Tree
    error: float
    score: float
    dimension: float

    def is_copy_of(self, other: "Champion") -> bool:
        (codes, values), (other_codes, other_values) = self.tree, other.tree
        is_same_tree = np.array_equal(codes, other_codes) and np.array_equal(values, other_values)
        return is_same_tree and self[1:] == other[1:]


def evolve(
    population: Population, nursery: Nursery, evaluate: Evaluator, meter: Meter
) -> Iterator[Champion]:
    """Each generation's champion, from this population on, for as long as they are asked for."""
    while True:
        evaluation = evaluate(population)
        ranking = evaluation.ranking()
        best = int(ranking[0])
        if evaluation.dimensions is None:
            dimension = meter.dimensions(population, [best])[0]
        else:
            dimension = evaluation.dimensions[best]
        yield Champion(
            tree_of(population, best), evaluation.errors[best], evaluation.scores[best], dimension
        )
        population = nursery.breed(population, ranking)
