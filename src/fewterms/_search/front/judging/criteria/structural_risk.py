"""The VC bound on each candidate's measured dimension, plus a charge for its structure."""

from collections.abc import Sequence

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment

_DIMENSIONS_A_NAT = 0.1

# With fewer rows than this, or than 2.5 for each dimension, the bound is vacuous. The charge is
# then the one at that many rows, so that a precise enough fit can still pay it.
_LEAST_ROWS = 15
_ROWS_A_DIMENSION = 2.5


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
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
