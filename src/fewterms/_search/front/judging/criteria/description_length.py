"""Minimum description length: the nats that state the structure, the constants and the errors."""

from collections.abc import Sequence

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(c.loss) + c.code_length + _precision(c) for c in candidates])


def _precision(candidate: Assessment) -> float:
    """The nats that state the constants, each to a step of sqrt(12) standard errors.

    Rounding to that step errs by one standard error. Every constant also needs a sign.
    """
    steps = np.nan_to_num(1 / (np.sqrt(12) * candidate.relative_errors))
    return float(np.log(2 * np.maximum(steps, 1.0)).sum())
