"""The practical VC bound for regression."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from fewterms._common.arrays import Floats


@overload
def vc_bound(error: float, h: float, n: float) -> float: ...
@overload
def vc_bound(error: ArrayLike, h: ArrayLike, n: ArrayLike) -> Floats: ...
def vc_bound(error: ArrayLike, h: ArrayLike, n: ArrayLike) -> float | Floats:
    """Bound the expected error of a model of VC dimension `h` that was fitted to `n` rows.

    With p = h / n, the bound is ``error / (1 - sqrt(p - p ln p + ln n / 2n))``. It is infinite
    from the first zero of the denominator on, so it never falls as `h` grows. Arrays broadcast.

    Parameters
    ----------
    error : float or array
        The training error. The theory is stated for the mean squared error; GPSRM passes its root.
    h : float or array
        The VC dimension, at least 0.
    n : float or array
        The number of training rows, at least 1.
    """
    error, h, n = _at_least(0, error, "error"), _at_least(0, h, "h"), _at_least(1, n, "n")
    if np.isinf(n).any():
        raise ValueError("n must be finite.")
    # The root passes 1 before p does, and would fall back below it for larger p.
    p = np.minimum(h / n, 1.0)
    root = np.sqrt(p - p * np.log(np.where(p > 0, p, 1.0)) + np.log(n) / (2 * n))
    with np.errstate(all="ignore"):
        bound = np.where(root < 1, error / (1 - root), np.inf)
    return float(bound) if bound.ndim == 0 else bound


def _at_least(lowest: int, given: ArrayLike, name: str) -> Floats:
    values = np.asarray(given, dtype=np.float64)
    wrong = values[~(values >= lowest)]
    if wrong.size:
        raise ValueError(f"{name} must be at least {lowest}, but is {wrong[0]}.")
    return values
