"""Classes without an order: logistic regression, for two or for several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, logit, ndtri, softmax

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.likelihoods.likelihood import Likelihood, class_numbers
from fewterms._model.observations import Observations


@dataclass(frozen=True)
class Binomial(Likelihood):
    """P(y = 1) = 1 / (1 + exp(-eta))."""

    name = "binomial"
    describes = "a target with two values"
    link = "-log(1/mean - 1)"
    inverse_link = "1/(1 + exp(-eta))"
    ratio = "odds_ratio"
    error_name = "Brier score"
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
    """

    name = "multinomial"
    describes = "several classes"
    link = "log(mean)"
    inverse_link = "exp(eta)"
    ratio = "odds_ratio"
    error_name = "Brier score"
    has_classes = True

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        return class_numbers(values, weights)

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
        scores, weights = (
            data.weights * (observed - chances),
            data.weights * chances * (1 - chances),
        )
        return _Shared(scores.ravel(), weights.ravel(), chances, data.weights)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """Of the odds of one class against another, whose logarithm is `eta`."""
        half = ndtri((1 + level) / 2) * np.sqrt(variance)
        return np.exp(eta - half), np.exp(eta + half)
