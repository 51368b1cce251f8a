"""The Bayes factor against the constant, times the prior probability of the structure.

The constants have Zellner's prior, whose scale g is integrated out under the hyper-g/n prior of
Liang and others (2008). A family without a scale has Johnson's (2008) test-based Bayes factor.

Zellner's prior sees only the rows, and so is kind to a formula that swings widely just beside them.
Such a formula pays what its constants would under a prior scaled to the whole domain.
"""

from collections.abc import Sequence

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment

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


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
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
