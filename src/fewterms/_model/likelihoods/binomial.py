"""Yes-or-no outcomes: logistic regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Quadratic
from fewterms._model.likelihoods.likelihood import Likelihood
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
