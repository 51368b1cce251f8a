"""Shrunken linear and additive models: for tables with many weak effects, and no short law."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.evidence import Evidence
from fewterms._model.origins import measured_from
from fewterms._posterior.domain import UNSCALED, to_users_scales
from fewterms._posterior.problem import Problem
from fewterms._terms.dictionary import Dictionary, Summand, relevance_order, shaped
from fewterms._terms.shapes import KINK, PRODUCT, SQUARE, weighted_sum

_MOST_REWEIGHTINGS, _SETTLED = 6, 0.1  # the predictor's mean move

# Prior variances beside the straight lines' 1. Effects are mostly straight, and a column outside
# the chosen ones matters little, but not nothing.
_BENDS, _SECOND_ORDER, _OTHER_COLUMNS = 0.5, 0.15, 0.05
_SUBSET_SIZES = (1, 2, 3, 4, 6, 9)
_MOST_CURVED, _MOST_PAIRED = 12, 9


class AdditiveModel(NamedTuple):
    """The posterior mean of one kind of model, over its subsets of columns and its shrinkage."""

    terms: list[Summand]
    slopes: Floats
    intercept: float
    eta: Floats  # at the domain's points
    evidences: Floats  # of each subset: log prior and Bayes factor against the constant

    def predictor(self, problem: Problem) -> Tree:
        tree = weighted_sum((term.tree for term in self.terms), self.slopes, self.intercept)
        scaled = to_users_scales(tree, problem.columns, UNSCALED)
        return measured_from(scaled, problem.columns.origins)


class _Block(NamedTuple):
    """Terms of one kind, each with the place of its last column in the order of relevance."""

    terms: list[Summand]
    places: list[int]
    variance: float


@dataclass(frozen=True)
class _Ridge:
    """Generalised least squares on the working rows."""

    problem: Problem
    quadratic: Quadratic
    weights: Floats
    response: Floats
    spread: float

    @classmethod
    def of(cls, problem: Problem) -> "_Ridge":
        likelihood, anchor, data = problem.likelihood, problem.anchor, problem.data
        working, spread = likelihood.working(anchor, data), problem.null_information**-0.5
        quadratic = likelihood.fitted_to(anchor, data).expand(anchor, data)
        weights = likelihood.in_units_of_noise(
            quadratic.weights / problem.dispersion * spread**2 + 1e-300, data
        )
        return cls(problem, quadratic, weights, working.y, spread)

    @cached_property
    def shares(self) -> Floats:
        """Each row's part in a mean."""
        shares = (
            self.weights * self.quadratic.decorrelated(np.ones((len(self.weights), 1)))[:, 0] ** 2
        )
        return shares / shares.sum()

    @cached_property
    def mean(self) -> float:
        return float(self.shares @ self.response)

    @cached_property
    def residuals(self) -> Floats:
        return self.quadratic.decorrelated((self.response - self.mean)[:, None] / self.spread)[:, 0]

    def standardised(self, terms: list[Summand]) -> tuple[Floats, Floats, Floats]:
        """`[point, term]`, with the centres and the sizes that were taken out."""
        values, rows = np.array([term.values for term in terms]).T, len(self.weights)
        centres = self.shares @ values[:rows]
        sizes = np.maximum(values[:rows].std(axis=0), 1e-300)
        return (values - centres) / sizes, centres, sizes


def additive_models(
    problem: Problem, dictionary: Dictionary, temperature: float, *, curved: bool = True
) -> list[AdditiveModel]:
    """One for each scale of the columns and kind of curve. Subsets are mixed at `temperature`."""
    ridge, models = _Ridge.of(problem), []
    for scale in dictionary.scales:
        lines = ridge.quadratic.decorrelated(ridge.standardised(scale)[0][: dictionary.rows])
        order = relevance_order(lines, ridge.residuals, ridge.weights)
        straight = _Block([scale[at] for at in order], list(range(len(order))), 1.0)
        curves = [_Block([], [], 0.0), *(_curves(dictionary, scale, order) if curved else ())]
        prior = -np.log(len(dictionary.scales) * len(curves))
        for block in curves:
            model = _mixture(ridge, straight, block, temperature)
            models.append(model._replace(evidences=model.evidences + prior))
    return [each for each in models if np.isfinite(each.evidences).any()]


def settled_models(
    problem: Problem, dictionary: Dictionary, temperature: float
) -> list[AdditiveModel]:
    """Without a scale, least squares is one step of Newton's method, and more are needed."""
    for _ in range(_MOST_REWEIGHTINGS):
        models = additive_models(problem, dictionary, temperature)
        if problem.likelihood.has_scale or not models:
            break
        eta = max(models, key=lambda each: each.evidences.max()).eta[: len(problem.anchor)]
        if not problem.data.relative_weights @ np.abs(eta - problem.anchor) > _SETTLED:
            break
        problem = replace(problem, anchor=eta)
    return models


def _curves(dictionary: Dictionary, scale: list[Summand], order: list[int]) -> Iterator[_Block]:
    operators, columns = dictionary.operators, [scale[at] for at in order[:_MOST_CURVED]]
    means = [dictionary.mean(each) for each in columns]
    bending = [at for at in range(len(columns)) if dictionary.is_continuous[order[at]]]
    squares = [
        (shaped(SQUARE, [columns[at]], [means[at]]), at) for at in bending if "square" in operators
    ]
    bends = [
        (shaped(KINK, [columns[at]], [knot]), at)
        for at in (bending if "max" in operators else ())
        for knot in dictionary.knots(columns[at])
    ]
    products = [
        (shaped(PRODUCT, [columns[other], columns[at]], [means[other], means[at]]), at)
        for at in range(min(len(columns), _MOST_PAIRED) if "mul" in operators else 0)
        for other in range(at)
    ]
    second_order = squares + products if products else []
    for pairs, variance in (
        (squares, _SECOND_ORDER),
        (second_order, _SECOND_ORDER),
        (bends, _BENDS),
    ):
        if pairs:
            yield _Block([term for term, _ in pairs], [at for _, at in pairs], variance)


def _mixture(ridge: _Ridge, straight: _Block, curves: _Block, temperature: float) -> AdditiveModel:
    problem, terms, count = ridge.problem, straight.terms + curves.terms, len(straight.terms)
    values, centres, sizes = ridge.standardised(terms)
    rows, places = values[: len(ridge.weights)], np.array(straight.places + curves.places)
    apart, weighted = ridge.quadratic.decorrelated(rows), ridge.weights * ridge.residuals
    gram, products = weighted_gram(apart, ridge.weights), weighted @ apart
    evidence = Evidence(problem.likelihood, problem.data.count)
    total = weighted @ ridge.residuals + 1e-300
    is_curve, fits, evidences = np.arange(len(terms)) >= count, [], []
    subsets = [*(size for size in _SUBSET_SIZES if size < count), count]
    for size in subsets:
        inside = places < size
        variances = np.where(inside, 1 / size, _OTHER_COLUMNS / max(count - size, 1))
        variances[is_curve] = inside[is_curve] * curves.variance / max(inside[is_curve].sum(), 1)
        used, slopes = np.flatnonzero(variances), np.zeros(len(terms))
        roots = np.sqrt(variances[used])
        fitted, occam = evidence.of_ridge(
            gram[used][:, used] * np.outer(roots, roots), products[used] * roots, float(total)
        )
        slopes[used] = fitted * roots * ridge.spread
        gain = evidence.beyond_level(problem.gain(problem.loss(ridge.mean + rows @ slopes)))
        fits.append(slopes)
        evidences.append(gain + occam + _log_subset_prior(size, count, len(subsets)))
    logs = np.nan_to_num(evidences, nan=-np.inf, neginf=-np.inf)
    chances = np.exp((logs - logs.max()) / temperature)
    slopes = chances @ np.array(fits) / chances.sum()
    intercept = ridge.mean - (slopes / sizes) @ centres
    return AdditiveModel(terms, slopes / sizes, intercept, ridge.mean + values @ slopes, logs)


def _log_subset_prior(size: int, count: int, sizes: int) -> float:
    """Half for all the columns, and the rest alike for each other size."""
    subsets = gammaln(count + 1) - gammaln(size + 1) - gammaln(count - size + 1)
    return float(-subsets - np.log(min(sizes, 2) * (1 if size == count else sizes - 1)))
