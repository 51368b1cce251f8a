"""The one evidence, a Bayes factor against the constant in nats, and the one verdict.

Coefficients have a normal prior whose scale is integrated out, and so is the noise's, if it is
fitted. A family without a scale has Johnson's (2008) test-based Bayes factor.

A search's evidence takes the noise to be as the likelihood has it. Where the residuals show that
it is not, the formula faces a test with robust errors as well.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import QUICK, Linear, minimise
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import measured_residuals
from fewterms._model.robust import Sandwich, robust_wald
from fewterms._model.standards import (
    BEYOND_CHANCE,
    FEW_COLUMNS,
    LEAST_LEVEL,
    LEVEL_IN_DRIFT,
    LINE_ALARMS,
    PLAIN_IN,
    PRIOR_OF_NOTHING,
    PRIOR_OF_NOTHING_WITHOUT_SCALE,
    SIGNIFICANT,
    STRONG,
)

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


class Test(NamedTuple):
    p_value: float
    is_plain_to_see: bool = False  # whatever the p-value, which few groups or noisy rows can spoil


def against_constant(
    likelihood: Likelihood,
    eta: Floats,
    directions: Floats,
    rank: float,
    sandwich: Sandwich | None,
    data: Observations,
) -> Test:
    """By the likelihood or, with a sandwich, by Wald's test along the predictor's `directions`."""
    level = np.full(len(eta), likelihood.constant(data))
    if len(eta) > len(data.y) or not np.isfinite(eta).all():
        return Test(np.nan)
    if likelihood.between or likelihood.overdispersion > 1:
        level = minimise(Linear(np.ones((len(eta), 1))), level[:1], data, likelihood, QUICK).eta
    null, own = (likelihood.fitted_to(each, data).loss(each, data) for each in (level, eta))
    effects = max(min(rank - likelihood.has_intercept, directions.shape[1]), 1)
    if sandwich is None or not (null > own and np.ptp(eta)):
        evidence = Evidence(likelihood, data.count)
        return Test(evidence.p_value(null - own, effects, data.count - rank))
    wald, inflation, freedom = robust_wald(eta, directions, sandwich, likelihood.expand(eta, data))
    # Near separation, Wald's statistic falls as the effect grows.
    statistic = (2 * (null - own) if likelihood.can_separate else wald) / inflation
    needed = max(PLAIN_IN.get(sandwich.kind, np.inf), -stdtrit(freedom, SIGNIFICANT / 2))
    is_plain = chdtrc(effects, statistic) < chdtrc(1, needed**2)
    if sandwich.kind == "uneven":  # No few rows can sway the ranks, as they can the sandwich.
        from scipy.stats import spearmanr

        likeness = spearmanr(eta, likelihood.working(level, data).y).statistic
        is_plain = chdtrc(effects, data.settings.max() * likeness**2) < BEYOND_CHANCE
    return Test(float(fdtrc(effects, freedom, statistic / effects)), bool(is_plain))


def is_found(model: FittedModel, searched: int) -> bool:
    """The one verdict. A formula that was written down beforehand faces an ordinary test.

    What a search of so many columns keeps has beaten the constant's prior odds already. A handful
    of groups could never pass the robust test, so it is enough if the effect is plain to see.
    """
    level = max(SIGNIFICANT / max(searched, 1), LEAST_LEVEL)
    if searched and model.allows_for == "serial" and model.effects > 1:
        level = LEVEL_IN_DRIFT
    is_tested = not searched or (bool(model.allows_for) and not model.is_plain_to_see)
    return len(model.tree.used_columns) > 0 and not (is_tested and model.p_value > level)


def stands_out(line: FittedModel, searched: int, share: float) -> bool:
    """Whether the best straight line in one of a few columns passes a plain test.

    Odds against the constant ask for more than such a test, above all of a long table. If rows are
    copies of others, only a `share` of them counts.
    """
    p_value, freedom = line.p_value, line.freedom
    if share < 1 and line.allows_for not in ("groups", "replicates"):
        spare = max(share * (freedom + 2) - 2, 1.0)
        p_value = 2 * stdtr(spare, stdtrit(freedom, p_value / 2) * (spare / freedom) ** 0.5)
    return can_stand_out(searched) and bool(p_value < LINE_ALARMS / searched)


def can_stand_out(searched: int) -> bool:
    return 0 < searched <= FEW_COLUMNS


def passes_for_drift(
    eta: Floats, log_evidence: float, likelihood: Likelihood, data: Observations
) -> bool:
    """Whether a formula with this evidence is less probable than a constant in drifting noise.

    It is for waves: one follows any drift, and so well that the residuals no longer show it.
    """
    flat = np.full(len(eta), likelihood.constant(data))
    before, after = (_drift_nats(each, likelihood, data) for each in (flat, eta))
    return before > STRONG and log_evidence + after < before - STRONG


def _drift_nats(eta: Floats, likelihood: Likelihood, data: Observations) -> float:
    """The log-likelihood that is gained by letting each residual follow the one before."""
    if (residuals := measured_residuals(eta, likelihood.fitted_to(eta, data), data)) is None:
        return 0.0
    follows = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300), 0, 1)
    return float(-len(residuals) / 2 * np.log1p(-(follows**2)))
