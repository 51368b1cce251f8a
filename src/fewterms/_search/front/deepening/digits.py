"""How finely a column of numbers was written down."""

import numpy as np

from fewterms._common.arrays import Floats

# With fewer digits, many formulas agree with a table to its last one. Instruments give fewer.
FEWEST_DIGITS = 6
_ALL_DIGITS = 14


def significant_digits(values: Floats) -> int:
    listed = values.tolist()
    fitting = (k for k in range(1, _ALL_DIGITS) if all(float(f"{v:.{k}g}") == v for v in listed))
    return next(fitting, _ALL_DIGITS)


def last_places(values: Floats) -> Floats:
    """The unit of each value's last digit. 0 for whole or short numbers, which may be exact."""
    digits = significant_digits(values)
    if digits < FEWEST_DIGITS or np.array_equal(values, values.round()):
        return 0 * values
    if digits == _ALL_DIGITS:
        is_single = np.array_equal(values, values.astype(np.float32))
        return np.abs(values) * float(np.finfo(np.float32).eps) * is_single
    places = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
    steps = values / places.max()
    has_fixed_decimals = np.allclose(steps, steps.round(), rtol=1e-14, atol=0)
    return np.maximum(places, has_fixed_decimals * places.max())
