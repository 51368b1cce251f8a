"""GPSRM's generations and its fitness, with those that it is compared with."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.spatial import KDTree

from fewterms._capacity.dimension import vc_bound
from fewterms._common.arrays import Floats, Ints
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._expression.tree import Tree
from fewterms._kernels.generational import SAMPLES, Population, Probe, nonlinearity_orders
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE
from fewterms._published.gpsrm.population import Meter, Nursery, TrainingSet, rmse, tree_of

_SCALAR = [CODES["add"], CODES["sub"], CODES["neg"]]

_RESAMPLES = 30

_MOST_ROWS = 256  # that the ranges are taken from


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


def pareto_evaluation(errors: Floats, second: Floats) -> Evaluation:
    """Non-dominated fronts, and the error within each. Copies of a tree go to later fronts."""
    order = np.lexsort((second, errors))
    lowest: list[float] = []  # each front's second objective so far, which rises front by front
    fronts = np.empty(len(errors), dtype=np.int64)
    for tree, value in zip(order.tolist(), second[order].tolist(), strict=True):
        fronts[tree] = front = bisect_right(lowest, value)
        lowest[front : front + 1] = [value]
    fronts[np.isinf(errors)] = len(lowest)
    return Evaluation(errors, errors, fronts)


def empirical_risk(context: Context) -> Evaluator:
    def evaluate(population: Population) -> Evaluation:
        [errors] = context.data.summarise(population, rmse)
        return Evaluation(errors, errors)

    return evaluate


def structural_risk(context: Context) -> Evaluator:
    """Only the top share by error is measured. The rest have an infinite bound."""

    def evaluate(population: Population) -> Evaluation:
        [errors] = context.data.summarise(population, rmse)
        top = np.argsort(errors, kind="stable")[: math.ceil(context.top_share * len(errors))]
        dimensions = np.full(len(errors), np.inf)
        dimensions[top] = context.meter.dimensions(population, top.tolist())
        return Evaluation(errors, context.bounds(errors, dimensions), dimensions=dimensions)

    return evaluate


def non_uniform_risk(context: Context) -> Evaluator:
    meter = replace(context.meter, design=context.meter.design._replace(uniform=False))
    return structural_risk(replace(context, meter=meter))


def non_scalar_counts(population: Population) -> Floats:
    codes = population.codes[:, : population.sizes.max()]
    counted = (np.arange(codes.shape[1]) < population.sizes[:, None]) & (codes < CONSTANT)
    for code in _SCALAR:
        counted &= codes != code
    return counted.sum(axis=1, dtype=np.float64)


def counted_risk(context: Context) -> Evaluator:
    """The VC bound, with the count as h. Counting is cheap, so every tree gets its bound."""

    def evaluate(population: Population) -> Evaluation:
        [errors] = context.data.summarise(population, rmse)
        counts = non_scalar_counts(population)
        return Evaluation(errors, context.bounds(errors, counts), dimensions=counts)

    return evaluate


def aic(context: Context) -> Evaluator:
    """n ln MSE + 2 k"""
    return _information_criterion(context, 2.0)


def bic(context: Context) -> Evaluator:
    """n ln MSE + k ln n"""
    return _information_criterion(context, math.log(context.data.rows))


def _information_criterion(context: Context, price: float) -> Evaluator:
    def evaluate(population: Population) -> Evaluation:
        [errors] = context.data.summarise(population, rmse)
        # The floor lets the count decide between exact fits.
        misfit = 2 * context.data.rows * np.log(np.maximum(errors, np.finfo(float).tiny))
        return Evaluation(errors, misfit + price * non_scalar_counts(population))

    return evaluate


def bias_variance(context: Context) -> Evaluator:
    """The root of (MSE + n Var(RMSE)) / 2. The factor n makes the terms alike in size at any n."""
    rows = context.data.rows
    rng = np.random.default_rng([context.seed, 4])
    shares = rng.multinomial(rows, np.full(rows, 1 / rows), _RESAMPLES).T / rows

    def spread(residuals: Floats) -> Floats:
        return np.sqrt(rows * np.sqrt(residuals**2 @ shares).var(axis=1, ddof=1))

    def evaluate(population: Population) -> Evaluation:
        errors, spreads = context.data.summarise(population, rmse, spread)
        return Evaluation(errors, np.hypot(errors, spreads) / np.sqrt(2))

    return evaluate


def derivative_error(context: Context) -> Evaluator:
    """The RMSE between the tree's and the target's slopes from each row to its nearest one."""
    X = context.data.X
    spans = np.ptp(X, axis=0)
    points, rows = np.unique(X / np.where(spans > 0, spans, 1.0), axis=0, return_index=True)
    distances, nearest = (part[:, 0] for part in KDTree(points).query(points, k=[2]))
    neighbours = rows[nearest % len(rows)]  # a lone point has none, at an infinite distance

    def slope_error(residuals: Floats) -> Floats:
        return rmse((residuals[:, rows] - residuals[:, neighbours]) / distances)

    def evaluate(population: Population) -> Evaluation:
        return pareto_evaluation(*context.data.summarise(population, rmse, slope_error))

    return evaluate


def orders_of(population: Population, X: Floats) -> Floats:
    block = block_table(X[:: -(-len(X) // _MOST_ROWS)])[0]
    probe = Probe(
        np.array([VARIABLE, VARIABLE + 1, 0], dtype=np.int32),
        np.zeros(3),
        empty_plan(3),
        np.ones((2, SAMPLES)),
        np.empty((3, SAMPLES)),
        chebvander(chebpts1(SAMPLES), SAMPLES - 1).T.astype(float, order="C"),
    )
    longest = int(population.sizes.max())
    scratch, orders = np.empty((longest, block.shape[1])), np.empty(len(population.sizes))
    plan = empty_plan(longest)
    nonlinearity_orders(population, block, plan, scratch, probe, np.empty(longest), orders)
    return orders


def nonlinearity(context: Context) -> Evaluator:
    def evaluate(population: Population) -> Evaluation:
        [errors] = context.data.summarise(population, rmse)
        return pareto_evaluation(errors, orders_of(population, context.data.X))

    return evaluate


FITNESS: dict[str, Fitness] = {
    "srm": structural_risk,
    "rmse": empirical_risk,
    "bias_variance": bias_variance,
    "srm_nonscalar": counted_risk,
    "srm_non_uniform": non_uniform_risk,
    "aic": aic,
    "bic": bic,
    "nonlinearity": nonlinearity,
    "derivative": derivative_error,
}
