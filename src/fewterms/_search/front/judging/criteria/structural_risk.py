"""The VC bound on each candidate's measured dimension, plus a charge for its structure."""

from collections.abc import Sequence

import numpy as np

from fewterms._arrays import Floats
from fewterms._capacity.bound import vc_bound
from fewterms._search.front.grammar import EDGE_NATS
from fewterms._search.front.judging.assessment import Assessment

_DIMENSIONS_A_NAT = 0.1
_WAVE_NATS = 2.0
_LINE_DIMENSION = 1.7
_LEAST_DIMENSIONS_A_CONSTANT = 0.7

# With fewer rows than this, or than 2.5 for each dimension, the bound is vacuous. The charge is
# then the one at that many rows, so that a precise enough fit can still pay it.
_LEAST_ROWS = 15
_ROWS_A_DIMENSION = 2.5

_TEMPERATURE = 4.0
_DISAGREEMENT = 2.0
_HUGE = 1e4


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
    """The rows times the logarithm of the bound on the RMSE."""
    rows = _spare_rows(n)
    risks = np.array([each.noise_loss * (1 + each.nearby_leverage) for each in candidates])
    capacities = np.array([_capacity(each) for each in candidates])
    charged_rows = np.maximum(max(rows, _LEAST_ROWS), _ROWS_A_DIMENSION * capacities)
    charges = charged_rows * np.log(vc_bound(1.0, capacities, charged_rows))
    fits = rows / 2 * np.log(risks)
    excesses = _disagreements(candidates, fits + charges) / [c.leverage_loss for c in candidates]
    fits += rows / 2 * np.log1p(_DISAGREEMENT * excesses)
    return _with_a_fair_test_of_the_line(candidates, fits, charges)


def bounds(candidates: Sequence[Assessment], n: float) -> Floats:
    """The scores as bounds on the RMSE, in standard deviations of the target."""
    eligible = [each.is_eligible for each in candidates]
    raw = np.where(eligible, np.exp(scores(candidates, n) / _spare_rows(n)), np.inf)
    # Outliers that the noise model discounts still count in an RMSE.
    best = candidates[int(raw.argmin())]
    errors = np.sqrt([each.leverage_loss for each in candidates])
    return np.maximum(raw * np.sqrt(best.leverage_loss / best.noise_loss), errors)


def _spare_rows(n: float) -> float:
    """Any two rows lie on a line, so they are no evidence."""
    return max(n - 2, 1.0)


def _capacity(candidate: Assessment) -> float:
    nats = candidate.code_length + EDGE_NATS * candidate.needs_signs
    nats += _WAVE_NATS * sum(1 + np.log1p(cycles) for cycles in candidate.cycles)
    # A narrow spike defeats the measurement: few random points fall on it.
    h = max(candidate.h, _LEAST_DIMENSIONS_A_CONSTANT * (len(candidate.form.parameters) - 0.5))
    if not candidate.is_constant:
        # Noise of mean zero must not be read as a*x just because that saves the offset.
        h += max(_LINE_DIMENSION - h, 0.0) * min(candidate.loss, 1.0)
    return h + _DIMENSIONS_A_NAT * nats


def _disagreements(candidates: Sequence[Assessment], scores: Floats) -> Floats:
    """Each one's mean squared distance, near the data, from the weighted median of all."""
    values = np.nan_to_num([each.nearby for each in candidates], nan=_HUGE).clip(-_HUGE, _HUGE)
    scores = np.where([each.is_eligible for each in candidates], scores, np.inf)
    weights = np.exp((scores.min() - scores) / _TEMPERATURE)
    order = values.argsort(axis=0)
    is_past_half = weights[order].cumsum(axis=0) >= weights.sum() / 2
    points = np.arange(values.shape[1])
    median = values[order[is_past_half.argmax(axis=0), points], points]
    return ((values - median) ** 2).mean(axis=1)


def _with_a_fair_test_of_the_line(
    candidates: Sequence[Assessment], fits: Floats, charges: Floats
) -> Floats:
    """The constant loses to a linear model or a guess that wins at half the charge.

    That is the bound on the squared error, which suffices for a formula that was not bred.
    """
    is_constant = np.array([each.is_constant for each in candidates])
    is_plain = np.array([c.is_eligible and not c.proposal.origin.is_bred for c in candidates])
    full, mild = fits + charges, fits + charges / 2
    for constant in np.flatnonzero(is_constant):
        for rival in np.flatnonzero(is_plain & ~is_constant):
            if (lead := mild[constant] - mild[rival]) > 0:
                full[constant] = max(full[constant], full[rival] + lead)
    return full
