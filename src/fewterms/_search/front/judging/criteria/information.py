"""Half of AIC and of BIC, for Gaussian noise of unknown variance."""

from collections.abc import Sequence

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment


def akaike(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(each.loss) + each.constants for each in candidates])


def bayesian(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n * np.log(each.loss) + np.log(n) * each.constants for each in candidates]) / 2
