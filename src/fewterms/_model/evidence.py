"""The one evidence: a model's Bayes factor against the constant, in nats.

Coefficients have a normal prior whose scale is integrated out, and so is the noise's, if it is
fitted. A family without a scale has Johnson's (2008) test-based Bayes factor.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.standards import PRIOR_OF_NOTHING, PRIOR_OF_NOTHING_WITHOUT_SCALE

# Zellner's g over the rows, the signal's variance over the noise's: up to where errors are
# rounding. Its prior is the hyper-g/n of Liang and others (2008).
_G = np.exp(np.arange(-6.0, 40.0, 0.5))
_LOG_G_PRIOR = np.log(_G / (1 + _G) ** 1.5 / np.sum(_G / (1 + _G) ** 1.5))
_LEAST_UNEXPLAINED = 1e-9


class Evidence(NamedTuple):
    likelihood: Likelihood
    rows: float  # independent ones

    @property
    def log_prior_of_nothing(self) -> float:
        has_scale = self.likelihood.has_scale
        return float(np.log(PRIOR_OF_NOTHING if has_scale else PRIOR_OF_NOTHING_WITHOUT_SCALE))

    def of_fit(self, gain: float, effects: float, least_unexplained: float = 0.0) -> float:
        """For so many constants beside the level, which raise the log-likelihood by `gain`."""
        if gain < 0:
            return gain - max(effects, 0) / 2 * float(np.log1p(self.rows))
        lost = 1 / (1 + self.rows * _G)
        unexplained = max(np.exp(-2 * gain / self.rows), least_unexplained)
        gains = self._gains(2 * gain * (1 - lost), unexplained + lost * (1 - unexplained))
        return float(np.logaddexp.reduce(gains + effects / 2 * np.log(lost) + _LOG_G_PRIOR))

    def of_squares(self, explained: Floats, total: float) -> Floats:
        """The gain of explaining so much of a working response's sum of squares."""
        return self._gains(explained, np.maximum(1 - explained / total, _LEAST_UNEXPLAINED))

    def noise_precision(self, explained: float, total: float) -> float:
        """Of that response, in the units of its weights."""
        left = max(total - explained, _LEAST_UNEXPLAINED * total)
        return (self.rows - 1) / left if self.likelihood.has_scale else 1.0

    def beyond_level(self, gain: float) -> float:
        """A gain in log-likelihood, once the level is integrated out: that takes a row of noise."""
        return gain * (1 - self.likelihood.has_scale / self.rows)

    def p_value(self, gain: float, effects: float, left: float) -> float:
        """Of the F test, with `left` degrees of freedom for the noise; or the ratio test's."""
        if not gain > 0:
            return 1.0
        if self.likelihood.has_scale:
            ratio = np.expm1(min(2 * gain / self.rows, 700)) * left / effects
        elif self.likelihood.overdispersion > 1:
            ratio = 2 * gain / effects
        else:
            return float(chdtrc(effects, 2 * gain))
        return float(fdtrc(effects, left, ratio)) if left > 0.5 else np.nan

    def _gains(self, explained: Floats, unexplained: Floats) -> Floats:
        """From the fall in deviance or, with a scale, from the share of the squares left."""
        if self.likelihood.has_scale:
            return -(self.rows - 1) / 2 * np.log(unexplained)
        return explained / 2


def count_effects(likelihood: Likelihood, constants: int, slopes: Floats, weights: Floats) -> int:
    """So many independent constants but for a level, which a hazard or even odds can do without."""
    if not likelihood.has_scale:
        with_level = np.c_[np.ones(len(slopes)), slopes]
        constants = Curvature.of_least_squares(with_level, weights).root.shape[1]
    return max(constants - 1, 0)
