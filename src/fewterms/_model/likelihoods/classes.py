"""Classes without an order: logistic regression, and several classes as nested dichotomies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, logit, ndtri, softmax

from fewterms._common.arrays import Bools, Floats
from fewterms._common.limits import MAX_CLASSES
from fewterms._expression.building import applied, joined, number
from fewterms._expression.tree import Tree
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.likelihoods.likelihood import Likelihood, class_numbers
from fewterms._model.observations import Observations

_MOST_ROWS, _MOST_COLUMNS = 5000, 200  # that the distances between classes are measured on
_BYSTANDERS_WEIGHT = 1e-9


@dataclass(frozen=True)
class Binomial(Likelihood):
    """P(y = 1) = 1 / (1 + exp(-eta))."""

    name = "binomial"
    describes = "a target with two values"
    link = "-log(1/mean - 1)"
    inverse_link = "1/(1 + exp(-eta))"
    ratio = "odds_ratio"
    error_name = "Brier score"
    takes = ("trials",)
    has_classes = is_binary = True
    cumulant = "softplus"

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        classes = np.sort(pd.unique(values[weights > 0])).tolist()
        shown = ", ".join(map(repr, classes[:5])) + (", ..." if len(classes) > 5 else "")
        if len(classes) == 1:
            raise ValueError(f"y has only one class ({shown}), so there is nothing to tell apart.")
        if len(classes) > 2:
            raise ValueError(
                f"y has {len(classes):,} classes ({shown}), but only two are supported. Merge "
                "classes, or select for one class against the rest."
            )
        return (values == classes[1]).astype(np.float64), tuple(classes)

    def constant(self, data: Observations) -> float:
        return float(logit(data.relative_weights @ data.y))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return 2 * np.logaddexp(0.0, (1 - 2 * data.y) * eta)

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        yes, no = expit(eta), expit(-eta)
        return Quadratic(data.weights * np.where(data.y, no, -yes), data.weights * yes * no)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """Of the probability: a band for the outcome itself would say nothing."""
        half = ndtri((1 + level) / 2) * np.sqrt(variance)
        return expit(eta - half), expit(eta + half)

    def telling_rows(self, data: Observations) -> Floats:
        return data.weights * np.array([1 - data.y, data.y])

    def class_formulas(self, *, short: bool) -> list[str]:
        return ["1/(1 + exp(eta))", self.inverse_link]

    def log_variances(self, eta: Floats, directions: Floats) -> Floats:
        return expit(np.c_[eta, -eta]) ** 2 * np.sum(directions**2, axis=1, keepdims=True)

    def error(self, root_mean_square_miss: float) -> float:
        return root_mean_square_miss**2


@dataclass(frozen=True, eq=False)
class _Shared(Quadratic):
    """A row's classes share one unit of probability, so only differences between them count."""

    probabilities: Floats  # [class, row]
    counts: Floats

    def information(self, slopes: Floats) -> Floats:
        by_class = slopes.reshape(*self.probabilities.shape, -1)
        mean = np.einsum("ci,cij->ij", self.probabilities, by_class)
        pairs = zip(by_class, self.probabilities * self.counts, strict=True)
        return np.sum([weighted_gram(each - mean, weights) for each, weights in pairs], axis=0)


@dataclass(frozen=True)
class Multinomial(Likelihood):
    """P(class c) is proportional to exp(eta[c]).

    A row has a predictor for each class: `eta` holds all the rows' for one class after another.
    A form holds them as one sum, in which the first class's, which is zero, is left out.
    """

    name = "multinomial"
    describes = "several classes"
    link = "log(mean)"
    inverse_link = "exp(eta)"
    ratio = "odds_ratio"
    error_name = "Brier score"
    has_classes = couples_rows = True
    has_one_predictor = False

    classes: int = 2

    @property
    def class_count(self) -> int:
        return self.classes

    def can_read(self, predictor: Tree) -> bool:
        if not 2 <= self.classes <= min(MAX_CLASSES, 1 + int(np.sum(predictor.heights == 1))):
            return False
        _, *parts = self.predictors(predictor)
        return all(np.array_equal(part.codes, parts[0].codes) for part in parts)

    def predictors(self, predictor: Tree) -> list[Tree]:
        parts = []
        for _ in range(self.classes - 2):
            start = 1 + int(np.flatnonzero(predictor.heights[:-1] == 1)[-1])
            parts.append(Tree(predictor.codes[start:-1], predictor.values[start:-1]))
            predictor = Tree(predictor.codes[:start], predictor.values[:start])
        return [number(0.0), predictor, *parts[::-1]]

    def class_trees(self, predictor: Tree, *, short: bool = False) -> list[Tree]:
        """1 / (1 + the odds of each rival), which no overflow can spoil."""
        _, *parts = self.predictors(predictor)
        constants = [part.values[part.constant_nodes] for part in parts]
        logs, trees = np.array([0 * constants[0], *constants]), []
        for own in range(self.classes):
            rivals = map(parts[0].with_constants, np.delete(logs - logs[own], own, axis=0))
            total = joined("add", [number(1.0), *(applied("exp", each) for each in rivals)])
            trees.append(applied("div", number(1.0), total))
        return trees

    def mean_tree(self, predictor: Tree) -> Tree:
        return self.class_trees(predictor)[-1]

    def log_variances(self, eta: Floats, directions: Floats) -> Floats:
        chances = softmax(eta.reshape(self.classes, -1), axis=0)
        moves = directions.reshape(*chances.shape, -1)
        return np.sum((moves - np.einsum("ci,cik->ik", chances, moves)) ** 2, axis=2).T

    def residuals(self, predictions: Floats, data: Observations) -> Floats:
        """Of the last class, whose probability is the formula."""
        return (data.y == self.classes - 1) - predictions

    def steady_weights(self, data: Observations) -> Floats:
        shares = np.bincount(data.y.astype(np.int64), data.weights) / data.count
        return np.outer(shares * (1 - shares), data.weights).ravel()

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        return class_numbers(values, weights)

    def for_classes(self, count: int) -> Self:
        return type(self)(count)

    def suits(self, data: Observations) -> bool:
        return False

    def contrasts(self, data: Observations) -> Floats:
        """Helmert's, which are orthonormal, so that a prior on them favours no class."""
        count = max(int(data.y.max()) + 1, 2)
        sizes = np.arange(1, count)
        contrasts = np.eye(count, count - 1, -1) * sizes - np.triu(np.ones((count, count - 1)))
        return contrasts / np.sqrt(sizes * (sizes + 1))

    def constant(self, data: Observations) -> float:
        return 0.0

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        logs = log_softmax(eta.reshape(-1, len(data.y)), axis=0)
        return -2 * logs[data.y.astype(np.int64), np.arange(len(data.y))]

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        chances = softmax(eta.reshape(-1, len(data.y)), axis=0)
        observed = data.y == np.arange(len(chances))[:, None]
        scores = data.weights * (observed - chances)
        weights = data.weights * chances * (1 - chances)
        return _Shared(scores.ravel(), weights.ravel(), chances, data.weights)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """Of the odds of one class against another, whose logarithm is `eta`."""
        half = ndtri((1 + level) / 2) * np.sqrt(variance)
        return np.exp(eta - half), np.exp(eta + half)


class Dichotomy(NamedTuple):
    """Among the rows of these classes, is a row's class one of `yes`?"""

    no: tuple[int, ...]
    yes: tuple[int, ...]

    def kept(self, data: Observations) -> Bools:
        """Its rows, and those others that mark the ends of each column's range.

        The formula is used for rows of every class, so it must be finite among them all.
        """
        kept = np.isin(data.y, self.no + self.yes)
        own = data.X[kept]
        kept[data.X.argmin(axis=0)[data.X.min(axis=0) < own.min(axis=0)]] = True
        kept[data.X.argmax(axis=0)[data.X.max(axis=0) > own.max(axis=0)]] = True
        return kept

    def asked(self, data: Observations) -> Observations:
        """With its answer as the target, and without weight where it has none."""
        weights = np.where(np.isin(data.y, self.no + self.yes), data.weights, _BYSTANDERS_WEIGHT)
        return replace(data, y=np.isin(data.y, self.yes).astype(np.float64), weights=weights)


def choose_dichotomies(data: Observations) -> list[Dichotomy]:
    """Classes that lie close together are told apart last: average-linkage clustering."""
    from scipy.cluster.hierarchy import linkage

    centres = _whitened_centres(data)
    sets: list[tuple[int, ...]] = [(number,) for number in range(len(centres))]
    found = []
    for pair in linkage(centres, "average")[:, :2].astype(int).tolist():
        found.append(Dichotomy(*sorted(sets[place] for place in pair)))
        sets.append(tuple(sorted(found[-1].no + found[-1].yes)))
    return found[::-1]


def are_nested(dichotomies: Sequence[Dichotomy], classes: int) -> bool:
    """Whether each divides a set that an earlier one left, until every class stands alone."""
    sets = {tuple(range(classes))}
    for no, yes in dichotomies:
        if not no or not yes or (whole := tuple(sorted(no + yes))) not in sets:
            return False
        sets = sets - {whole} | {no, yes}
    return len(sets) == classes


def answers(dichotomies: Sequence[Dichotomy], number: int) -> list[tuple[int, int]]:
    """The way to a class: the place of each dichotomy on it, and 0 for no or 1 for yes."""
    return [
        (place, int(number in each.yes))
        for place, each in enumerate(dichotomies)
        if number in each.no + each.yes
    ]


def _whitened_centres(data: Observations) -> Floats:
    """`[class, axis]`: the classes' means, in units of the spread within a class."""
    classes = data.y.astype(np.int64)
    X = data.X - data.X[0]
    X /= np.abs(X).max(axis=0, initial=1e-300)
    X -= data.relative_weights @ X
    X /= np.sqrt(np.maximum(data.relative_weights @ X**2, 1e-300))
    totals = np.bincount(classes, data.weights)
    centres = np.array([(data.weights * (classes == k)) @ X / n for k, n in enumerate(totals)])
    telling = np.argsort(-totals @ centres**2, kind="stable")[:_MOST_COLUMNS]
    centres, some = centres[:, telling], slice(None, None, -(-len(X) // _MOST_ROWS))
    within, weights = X[some][:, telling] - centres[classes[some]], data.weights[some]
    # As if as many more rows as there are columns had shown them to be independent.
    scatter = (within.T * weights) @ within + len(telling) * np.eye(len(telling))
    return np.linalg.solve(np.linalg.cholesky(scatter), centres.T).T
