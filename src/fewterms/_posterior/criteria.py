"""Ways of choosing among candidates. Each gives a score in nats for each; the least wins."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._common.arrays import Floats
from fewterms._posterior.assessment import Assessment

_DIMENSIONS_A_NAT = 0.1

# With fewer rows than this, or than 2.5 for each dimension, the bound is vacuous. The charge is
# then the one at that many rows, so that a precise enough fit can still pay it.
_LEAST_ROWS = 15
_ROWS_A_DIMENSION = 2.5

# Called with the candidates and the number of rows.
Criterion = Callable[[Sequence[Assessment], float], Floats]


def by_evidence(candidates: Sequence[Assessment], n: float) -> Floats:
    return -np.array([each.log_evidence for each in candidates])


def by_structural_risk(candidates: Sequence[Assessment], n: float) -> Floats:
    """The rows times the logarithm of the bound on the RMSE."""
    losses = np.array([each.loss for each in candidates])
    return _spare_rows(n) * (np.log(losses) / 2 + np.log(bound_factors(candidates, n)))


def bound_factors(candidates: Sequence[Assessment], n: float) -> Floats:
    """By how much each one's error on new rows may exceed its training error."""
    rows, is_measured = _spare_rows(n), np.isfinite([each.h for each in candidates])
    if not is_measured.all():
        factors = np.full(len(candidates), np.nan)
        if is_measured.any():
            factors[is_measured] = bound_factors(list(compress(candidates, is_measured)), n)
        return factors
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
