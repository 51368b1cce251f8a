"""How much one more column would add to a fitted model, by its score statistic."""

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.fitting import Optimum
from fewterms._model.observations import Observations
from fewterms._selection.criteria import EFFECT_VARIANCE
from fewterms._selection.design import REDUNDANT
from fewterms._selection.random_intercept import decorrelated
from fewterms._selection.regression import group_variance, row_information


class Residuals:
    """What a fit leaves. `scores` and `weights` are `[predictor, row]`, in units of the noise."""

    def __init__(self, fit: Optimum, data: Observations, basis: Floats, has_scale: bool) -> None:
        """`basis` has the model's columns, by rows."""
        quadratic, unit = fit.likelihood.expand(fit.eta, data), row_information(fit, data)
        self.scores = quadratic.scores.reshape(-1, len(data.y)) / np.sqrt(unit)
        self.weights = quadratic.weights.reshape(-1, len(data.y)) / unit
        self._variance = group_variance(fit.likelihood) * unit
        self._data, self._basis, self._has_scale = data, basis, has_scale
        self._coefficients = fit.likelihood.contrasts(data).shape[1]

    def rough_gains(self, products: Floats, variances: Floats) -> Floats:
        """From `columns @ scores.T` and `columns**2 @ weights.T`, as if the model were empty."""
        return np.sum(products**2 / np.maximum(variances, REDUNDANT * self._data.count), axis=-1)

    def evidence(self, columns: Floats) -> tuple[Floats, Floats]:
        """Twice the log Bayes factor of each standardised column; and without its best row."""
        gains, spared, occam = np.zeros((3, len(columns)))
        share, ridge = self._coefficients / len(self.scores), 1 / EFFECT_VARIANCE
        for scores, weights in zip(self.scores, self.weights, strict=True):
            basis, whitened = (self._whitened(each, weights) for each in (self._basis, columns))
            inverse = np.linalg.pinv((basis * weights) @ basis.T, hermitian=True)
            shifts = (whitened * weights) @ basis.T @ inverse
            pulls = (columns - shifts @ self._basis) * scores
            squares = (whitened - shifts @ basis) ** 2 * weights
            pull, information = pulls.sum(axis=1), squares.sum(axis=1) + ridge
            gains += share * pull**2 / information
            occam += share * np.log(information / ridge)
            one = 1 / np.maximum(self._data.weights, 1)
            best = np.arange(len(columns)), (pulls * one * np.sign(pull)[:, None]).argmax(axis=1)
            pull, information = (pull - (pulls * one)[best]), information - (squares * one)[best]
            spared += share * pull**2 / information
        return self._deviance(gains) - occam, self._deviance(spared) - occam

    def _whitened(self, columns: Floats, weights: Floats) -> Floats:
        groups = self._data.row_groups
        return columns if groups is None else decorrelated(columns, weights, groups, self._variance)

    def _deviance(self, gains: Floats) -> Floats:
        if not self._has_scale:
            return gains
        freedom = max(self._data.count - len(self._basis), 1)
        return -freedom * np.log1p(-np.minimum(gains / freedom, 0.99))
