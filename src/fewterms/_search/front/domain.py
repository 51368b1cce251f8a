"""Where a formula has to behave: the data's box, widened."""

import numpy as np

from fewterms._arrays import Bools, Floats

_WIDENING = 0.1
_LOG_NORMAL_LEAD = 0.1  # nats a row


def widened_boxes(X: Floats, is_shifted: Bools) -> Floats:
    """`[inner or outer, end, column]`: each column's range, and a tenth more on each side.

    In the inner box, on which every formula must be bounded, columns keep their sign. In the outer
    one they cross zero, unless the data show that zero is a wall.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    margin = np.where(is_two_valued(X), 0.0, _WIDENING * (high - low))
    wide = np.array([low - margin, high + margin])
    signed = [
        np.where(low >= 0, np.maximum(wide[0], low / 2), wide[0]),
        np.where(high <= 0, np.minimum(wide[1], high / 2), wide[1]),
    ]
    inner = np.where(is_shifted, wide, signed)
    is_walled = (low == 0) | (high == 0) | looks_logarithmic(X) | (np.abs(X).min(axis=0) > margin)
    return np.array([inner, np.where(is_walled, inner, wide)])


def is_two_valued(X: Floats) -> Bools:
    return np.all((X.min(axis=0) == X) | (X.max(axis=0) == X), axis=0)


def looks_logarithmic(X: Floats) -> Bools:
    with np.errstate(all="ignore"):
        logs = np.log(np.abs(X))
        lead = np.log(X.std(axis=0)) - np.log(logs.std(axis=0)) - logs.mean(axis=0)
    return lead > _LOG_NORMAL_LEAD
