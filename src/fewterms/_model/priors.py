"""What is believed of a model's parameters before the data are seen."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature
from fewterms._model.fitting import Optimum
from fewterms._model.observations import Observations

# The cube root of a float's precision, which is best for a central difference.
_STEP = 6e-6


class NormalPrior(NamedTuple):
    """Around zero: a ridge. A precision of 0 leaves a parameter free."""

    precisions: Floats

    def loss(self, fit: Optimum, data: Observations) -> float:
        return float(self.precisions @ fit.parameters**2 / 2)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.precisions * fit.parameters


class JeffreysPrior(NamedTuple):
    """The root of the information's determinant: Firth's penalty, for a linear predictor."""

    precisions: None = None

    def loss(self, fit: Optimum, data: Observations) -> float:
        information = fit.likelihood.expand(fit.eta, data).information(fit.slopes)
        return float(-np.linalg.slogdet(information)[1] / 2)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        below, here, above = (fit.likelihood.expand(fit.eta + k * _STEP, data) for k in (-1, 0, 1))
        variances = np.sum((fit.slopes @ Curvature.of(fit.slopes, here).root) ** 2, axis=1)
        return (variances * (below.weights - above.weights) / (4 * _STEP)) @ fit.slopes


class SpreadPrior(NamedTuple):
    """A heavy-tailed prior on how far the predictor varies: Zellner's, with its scale unknown.

    It hardly moves what the data determine, and keeps the rest finite under separation.
    """

    information: float  # of one observation about its predictor
    precisions: None = None

    def loss(self, fit: Optimum, data: Observations) -> float:
        spread = data.relative_weights @ self._deviations(fit, data) ** 2
        return float((1 + len(fit.parameters)) / 2 * np.log1p(self.information * spread))

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        deviations = self._deviations(fit, data)
        weighted = data.relative_weights * deviations
        strength = (1 + len(fit.parameters)) / (1 / self.information + weighted @ deviations)
        return strength * weighted @ fit.slopes

    def _deviations(self, fit: Optimum, data: Observations) -> Floats:
        return fit.eta - data.relative_weights @ fit.eta
