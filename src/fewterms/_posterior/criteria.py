"""Ways of choosing among candidates. Each gives a score in nats for each; the least wins.

The constants have Zellner's prior, whose scale g is integrated out under the hyper-g/n prior of
Liang and others (2008). A family without a scale has Johnson's (2008) test-based Bayes factor.

Zellner's prior sees only the rows, and so is kind to a formula that swings widely just beside them.
Such a formula pays what its constants would under a prior scaled to the whole domain.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._common.arrays import Floats
from fewterms._posterior.assessment import Assessment

# g / n, the signal's variance over the noise's: up to where errors are rounding.
_RATIOS = np.exp(np.arange(-6.0, 40.0, 0.5))
_LOG_PRIOR = np.log(_RATIOS / (1 + _RATIOS) ** 1.5 / np.sum(_RATIOS / (1 + _RATIOS) ** 1.5))

# No candidate is exactly right, and each stands for many like it that were not listed. Weights
# that are flatter than the evidence then predict better.
TEMPERATURE = 3.0

# The bred formulas together have a prior of at most 1, and so have the additive models. A finding
# then needs odds of 3 to 1: the least that Kass and Raftery think worth a mention.
_LOG_PRIOR_OF_NOTHING = np.log(2.0 * 3.0)
# A row of classes, counts or times says too little to fit well by chance. With these odds, about
# one shuffled outcome in twenty gets a formula.
_LOG_PRIOR_OF_NOTHING_WITHOUT_SCALE = np.log(0.5)

_DIMENSIONS_A_NAT = 0.1

# With fewer rows than this, or than 2.5 for each dimension, the bound is vacuous. The charge is
# then the one at that many rows, so that a precise enough fit can still pay it.
_LEAST_ROWS = 15
_ROWS_A_DIMENSION = 2.5

# Called with the candidates and the number of rows.
Criterion = Callable[[Sequence[Assessment], float], Floats]


def by_evidence(candidates: Sequence[Assessment], n: float) -> Floats:
    return -np.array([log_evidence(each) for each in candidates])


def log_evidence(candidate: Assessment) -> float:
    if candidate.is_constant:
        has_scale = candidate.problem.likelihood.has_scale
        prior = _LOG_PRIOR_OF_NOTHING if has_scale else _LOG_PRIOR_OF_NOTHING_WITHOUT_SCALE
        return prior + np.log(candidate.settings.comparisons)
    n, effects = candidate.problem.data.count, candidate.effects
    g = n * _RATIOS
    if candidate.problem.likelihood.has_scale:
        logs = (n - 1 - effects) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * candidate.loss)
    else:
        logs = g / (1 + g) * candidate.gain - effects / 2 * np.log1p(g)
    if candidate.gain < 0:
        return candidate.gain - candidate.code_length - effects / 2 * np.log1p(n)
    spill = TEMPERATURE * candidate.constants / 2 * candidate.spill  # whole in the weights, too
    return float(np.logaddexp.reduce(logs + _LOG_PRIOR)) - candidate.code_length - spill


def by_structural_risk(candidates: Sequence[Assessment], n: float) -> Floats:
    """The rows times the logarithm of the bound on the RMSE."""
    losses = np.array([each.loss for each in candidates])
    return _spare_rows(n) * (np.log(losses) / 2 + np.log(bound_factors(candidates, n)))


def bound_factors(candidates: Sequence[Assessment], n: float) -> Floats:
    """By how much each one's error on new rows may exceed its training error."""
    rows = _spare_rows(n)
    # A narrow spike defeats the measurement, as few random points fall on it.
    measured = np.array([max(each.h, each.constants / 2) for each in candidates])
    capacities = measured + _DIMENSIONS_A_NAT * np.clip(
        [c.code_length for c in candidates], 0, None
    )
    charged_rows = np.maximum(max(rows, _LEAST_ROWS), _ROWS_A_DIMENSION * capacities)
    optimism = np.array([(each.left_out_loss / each.loss) ** 0.5 for each in candidates])
    return optimism * vc_bound(1.0, capacities, charged_rows) ** (charged_rows / rows)


def _spare_rows(n: float) -> float:
    """Any two rows lie on a line, so they are no evidence."""
    return max(n - 2, 1.0)


def by_description_length(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(c.loss) + c.code_length + _precision(c) for c in candidates])


def _precision(candidate: Assessment) -> float:
    """The nats that state the constants, each to a step of sqrt(12) standard errors.

    Rounding to that step errs by one standard error. Every constant also needs a sign.
    """
    steps = np.nan_to_num(1 / (np.sqrt(12) * candidate.relative_errors))
    return float(np.log(2 * np.maximum(steps, 1.0)).sum())


def akaike(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(each.loss) + each.constants for each in candidates])


def bayesian(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n * np.log(each.loss) + np.log(n) * each.constants for each in candidates]) / 2


def by_cross_validation(candidates: Sequence[Assessment], n: float) -> Floats:
    return n / 2 * np.log([each.left_out_loss for each in candidates])


CRITERIA: dict[str, Criterion] = {
    "evidence": by_evidence,
    "srm": by_structural_risk,
    "mdl": by_description_length,
    "bic": bayesian,
    "aic": akaike,
    "cv": by_cross_validation,
}
