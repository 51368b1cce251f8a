"""Whether one row alone makes a result."""

import numpy as np
from scipy.special import stdtr

from fewterms._common.arrays import Floats
from fewterms._model.observations import Observations

_SIGNIFICANT = 0.05
_FEWEST_ROWS = 6  # with fewer, every row is needed


def deciding_row(eta: Floats, working: Observations) -> int | None:
    """The row with most of the predictor's variance, if the two are unrelated in all the others."""
    weights = working.relative_weights
    squares = weights * _centred(eta, weights) ** 2
    row = int(squares.argmax())
    if len(eta) < _FEWEST_ROWS or working.weights[row] > 1 or not squares[row] > squares.sum() / 2:
        return None
    others = np.delete(weights, row) / np.delete(weights, row).sum()
    a, b = (np.sqrt(others) * _centred(np.delete(each, row), others) for each in (eta, working.y))
    correlation = np.nan_to_num(a @ b / np.sqrt((a @ a) * (b @ b)))
    freedom = working.count - working.weights[row] - 2
    t = correlation * np.sqrt(freedom / max(1 - correlation**2, 1e-300))
    return row if stdtr(freedom, -t) > _SIGNIFICANT else None


def _centred(values: Floats, weights: Floats) -> Floats:
    values = values - weights @ values
    return values / np.abs(values).max(initial=1e-300)
