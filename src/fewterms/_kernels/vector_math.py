"""exp, log, sin, cos, tanh and powers on `Lanes`, by range reduction and a series.

They are good to a few units in the last place (a power, to about |b log a| of them), and carry
NaN and infinity through as NumPy does. The rarer functions call the C library.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fewterms._kernels.lanes import Lanes
from fewterms._kernels.trees.operators import erf

# The leading parts end in zero bits, so that their products with a small integer are exact.
_LN2_PARTS = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_HALF_PI_PARTS = (1.57079632673412561417e00, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
_LARGEST_REDUCIBLE_ANGLE = 1e6

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_SMALLEST_NORMAL = 2.0**-1022


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


def _series(x: Lanes, coefficients: Sequence[float]) -> Any:
    """Horner's rule on the even and the odd terms apart, which halves the chain of dependencies."""
    square = x * x
    halves = []
    for part in coefficients[0::2], coefficients[1::2]:
        total = x.like(part[-1])
        for coefficient in part[-2::-1]:
            total = total.times_plus(square, coefficient)
        halves.append(total)
    return halves[1].times_plus(x, halves[0])


def _reduce(x: Any, period_parts: Sequence[float]) -> tuple[Any, Any]:
    """The nearest whole number of periods, and what is left over."""
    periods = np.rint(x * (1 / sum(period_parts)))
    for part in period_parts:
        x = periods.times_plus(-part, x)
    return periods, x


def _two_to(whole: Any) -> Any:
    return (whole + (2.0**_MANTISSA_BITS + _EXPONENT_BIAS)).on_bits("shl", _MANTISSA_BITS)


def _expm1_near_zero(x: Any) -> Any:
    return (x * x).times_plus(_series(x, [1 / math.factorial(k) for k in range(2, 14)]), x)


def _exp(x: Any) -> Any:
    doublings, rest = _reduce(x, _LN2_PARTS)
    usual = (_expm1_near_zero(rest) + 1.0) * _two_to(doublings)
    return usual.unless(np.abs(x) > 708.0, lambda: x.call("exp"))


def _log_of_normal(x: Any) -> Any:
    # The shift makes the exponent field step at sqrt(1/2), which centres the mantissa on 1.
    shifted = x.on_bits("add", _bits(1.0) - _bits(math.sqrt(0.5)))
    exponent = shifted.on_bits("lshr", _MANTISSA_BITS).on_bits("or_", _bits(2.0**_MANTISSA_BITS))
    exponent = exponent - (2.0**_MANTISSA_BITS + _EXPONENT_BIAS)
    fraction = shifted.on_bits("and_", 2**_MANTISSA_BITS - 1)
    excess = fraction.on_bits("add", _bits(math.sqrt(0.5))) - 1.0
    ratio = excess / (excess + 2.0)
    square = ratio * ratio
    tail = square * _series(square, [2 / k for k in range(3, 23, 2)])
    log_mantissa = ratio.times_plus(tail - excess, excess)
    return exponent.times_plus(_LN2_PARTS[0], exponent.times_plus(_LN2_PARTS[1], log_mantissa))


def _log(x: Any) -> Any:
    def special() -> Any:
        subnormal = _log_of_normal(x * 2.0**64) - 64 * math.log(2)
        positive = np.where(x < 1.0, subnormal, x)
        return np.where(x > 0.0, positive, np.where(x == 0.0, -np.inf, np.nan))

    return _log_of_normal(x).unless(~((x >= _SMALLEST_NORMAL) & (x < np.inf)), special)


def _sine_after(x: Any, quarter_turns: int, exact: str) -> Any:
    quarters, rest = _reduce(x, _HALF_PI_PARTS)
    square = rest * rest
    odd_terms = [(-1) ** (k // 2) / math.factorial(k) for k in range(3, 17, 2)]
    even_terms = [(-1) ** (k // 2) / math.factorial(k) for k in range(2, 18, 2)]
    sine = (rest * square).times_plus(_series(square, odd_terms), rest)
    cosine = square.times_plus(_series(square, even_terms), 1.0)
    # Adding 1.5 * 2**52 puts the quadrant in the lowest two bits.
    quadrant = quarters + (1.5 * 2.0**_MANTISSA_BITS + quarter_turns)
    is_odd = quadrant.on_bits("shl", 63).on_bits("or_", _bits(1.0)) < 0.0
    sign = quadrant.on_bits("and_", 2).on_bits("shl", 62).on_bits("or_", _bits(1.0))
    usual = np.where(is_odd, cosine, sine) * sign
    return usual.unless(np.abs(x) > _LARGEST_REDUCIBLE_ANGLE, lambda: x.call(exact))


def _tanh(x: Any) -> Any:
    doublings, rest = _reduce(2.0 * np.minimum(np.abs(x), 20.0), _LN2_PARTS)
    scale = _two_to(doublings)
    expm1 = scale.times_plus(_expm1_near_zero(rest), scale - 1.0)
    return np.copysign(expm1 / (expm1 + 2.0), x)


def _power(base: Any, exponent: Any) -> Any:
    log_size = _log(np.abs(base))
    size = _exp(np.where((exponent == 0.0) | (log_size == 0.0), 0.0, exponent * log_size))

    def signed() -> Any:
        is_whole = np.floor(exponent) == exponent
        is_even = np.floor(0.5 * exponent) == 0.5 * exponent
        has_no_root = (base < 0.0) & (base > -np.inf)
        whole_power = np.where(is_even, size, np.copysign(size, base))
        return np.where(is_whole, whole_power, np.where(has_no_root, np.nan, size))

    return size.unless(base <= 0.0, signed)


VECTOR_FUNCTIONS: dict[str, Callable[..., Lanes]] = {
    "exp": _exp,
    "log": _log,
    "sin": lambda x: _sine_after(x, 0, "sin"),
    "cos": lambda x: _sine_after(x, 1, "cos"),
    "tanh": _tanh,
    "power": _power,
    "arctan": lambda x: x.lane_by_lane("atan"),
    "arcsin": lambda x: x.lane_by_lane("asin"),
    "arccos": lambda x: x.lane_by_lane("acos"),
}
erf.register(Lanes, lambda x: x.lane_by_lane("erf"))
