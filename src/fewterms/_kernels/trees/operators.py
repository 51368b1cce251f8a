"""The operators: each one's value, slopes and interval rule, side by side.

The rules are written with NumPy's ufuncs. They run on arrays, and the kernels compile them.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

# A node's code is an operator's, or one of these. Column j is VARIABLE + j.
CONSTANT = 62  # free or fitted
NUMBER = 63  # fixed
VARIABLE = 64

# The protected operators give a fixed value when their argument is this near to zero.
PROTECTION_THRESHOLD = 1e-9

COMPARISONS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}


class Span(NamedTuple):
    """An interval. NaN at either end means that the value may be undefined."""

    low: Any
    high: Any


class Operator(NamedTuple):
    code: int
    name: str
    arity: int
    value: Callable[..., Any]
    slopes: Callable[..., Any]  # of the arguments and the value; a pair if there are two arguments
    interval: Callable[..., Span]


def _hull(*values: Any) -> Span:
    low = high = values[0]
    for value in values[1:]:
        low, high = np.minimum(low, value), np.maximum(high, value)
    return Span(low, high)


def _defined_where(condition: Any, span: Span) -> Span:
    return Span(np.where(condition, span.low, np.nan), np.where(condition, span.high, np.nan))


def _magnitude(a: Span) -> Span:
    return Span(np.maximum(np.maximum(a.low, -a.high), 0.0), np.maximum(-a.low, a.high))


def _rising(function: Callable[[Any], Any], a: Span) -> Span:
    return Span(function(a.low), function(a.high))


def _falling(function: Callable[[Any], Any], a: Span) -> Span:
    return Span(function(a.high), function(a.low))


def _corners(function: Callable[[Any, Any], Any], a: Span, b: Span) -> Span:
    return _hull(*(function(left, right) for left in a for right in b))


def _quotient(a: Span, b: Span, margin: float = 0.0) -> Span:
    return _defined_where(_magnitude(b).low > margin, _corners(np.divide, a, b))


def _power_span(a: Span, b: Span) -> Span:
    span = _corners(np.power, a, b)
    is_whole = (b.low == b.high) & (np.floor(b.low) == b.low)
    meets_zero = (a.low < 0.0) & (a.high >= 0.0)
    span = Span(np.where(meets_zero, np.minimum(span.low, 0.0), span.low), span.high)
    return _defined_where((a.low >= 0.0) | (is_whole & ((b.low >= 0.0) | ~meets_zero)), span)


def _power_slopes(a: Any, b: Any, out: Any) -> tuple[Any, Any]:
    by_base, by_exponent = b * out / a, out * np.log(abs(a))
    if isinstance(a, np.ndarray) and a.all():
        return by_base, by_exponent
    at_zero = np.where(b == 1.0, 1.0, np.where((b > 1.0) | (b == 0.0), 0.0, np.inf))
    return np.where(a == 0.0, at_zero, by_base), np.where(a == 0.0, 0.0, by_exponent)


def _wave(function: Callable[[Any], Any], a: Span, peak: float) -> Span:
    def reaches(angle: float) -> Any:
        return np.floor((a.high - angle) / (2 * np.pi)) > np.floor((a.low - angle) / (2 * np.pi))

    ends = _hull(function(a.low), function(a.high))
    return Span(
        np.where(reaches(peak + np.pi), -1.0, ends.low), np.where(reaches(peak), 1.0, ends.high)
    )


def _guarded(argument: Any, usual: Any, near_zero: float) -> Any:
    return np.where(abs(argument) > PROTECTION_THRESHOLD, usual, near_zero)


def _square(a: Any) -> Any:
    return a * a


def _cube(a: Any) -> Any:
    return a * a * a


def _choice(pick: Callable[[Any, Any], Any]) -> tuple[int, Any, Any, Any]:
    """The rules of max and min. At a tie, the slope goes to the first argument."""
    return (
        2,
        lambda a, b: np.where(b == b, pick(a, b), b),  # NaN in either argument gives NaN.
        lambda a, b, out: (np.where(out == a, 1.0, 0.0), np.where(out == a, 0.0, 1.0)),
        lambda a, b: Span(pick(a.low, b.low), pick(a.high, b.high)),
    )


def _step(is_strict: bool, sign: float) -> tuple[int, Any, Any, Any]:
    """The rules of a comparison: 1 where `sign * (a - b)` is above zero, or also at zero."""

    def value(a: Any, b: Any) -> Any:
        gap = sign * (a - b)
        return np.where(gap > 0.0, 1.0, np.where(gap < 0.0, 0.0, gap * 0.0 + (not is_strict) * 1.0))

    return (
        2,
        value,
        lambda a, b, out: (0.0, 0.0),
        lambda a, b: _hull(value(a.low, b.high), value(a.high, b.low)),
    )


def _arcsine_slope(a: Any, out: Any) -> Any:
    return 1.0 / np.sqrt((1.0 - a) * (1.0 + a))


@singledispatch
def erf(a: Any) -> Any:
    """NumPy has no ufunc for it, so the kernels register their own form."""
    from scipy import special

    return special.erf(a)


_RULES: dict[str, tuple[int, Any, Any, Any]] = {
    "add": (
        2,
        lambda a, b: a + b,
        lambda a, b, out: (1.0, 1.0),
        lambda a, b: Span(a.low + b.low, a.high + b.high),
    ),
    "sub": (
        2,
        lambda a, b: a - b,
        lambda a, b, out: (1.0, -1.0),
        lambda a, b: Span(a.low - b.high, a.high - b.low),
    ),
    "mul": (
        2,
        lambda a, b: a * b,
        lambda a, b, out: (b, a),
        lambda a, b: _corners(np.multiply, a, b),
    ),
    "div": (2, lambda a, b: a / b, lambda a, b, out: (1.0 / b, -out * (1.0 / b)), _quotient),
    "pow": (2, np.power, _power_slopes, _power_span),
    "square": (1, _square, lambda a, out: 2.0 * a, lambda a: _rising(_square, _magnitude(a))),
    "cube": (1, _cube, lambda a, out: 3.0 * a * a, lambda a: _rising(_cube, a)),
    "sqrt": (1, np.sqrt, lambda a, out: 0.5 / out, lambda a: _rising(np.sqrt, a)),
    "neg": (1, np.negative, lambda a, out: -1.0, lambda a: Span(-a.high, -a.low)),
    "abs": (1, np.abs, lambda a, out: np.copysign(1.0, a), _magnitude),
    "exp": (1, np.exp, lambda a, out: out, lambda a: _rising(np.exp, a)),
    "expneg": (
        1,
        lambda a: np.exp(-a),
        lambda a, out: -out,
        lambda a: Span(np.exp(-a.high), np.exp(-a.low)),
    ),
    "log": (1, np.log, lambda a, out: 1.0 / a, lambda a: _rising(np.log, a)),
    "sin": (1, np.sin, lambda a, out: np.cos(a), lambda a: _wave(np.sin, a, np.pi / 2)),
    "cos": (1, np.cos, lambda a, out: -np.sin(a), lambda a: _wave(np.cos, a, 0.0)),
    "tanh": (1, np.tanh, lambda a, out: 1.0 - out * out, lambda a: _rising(np.tanh, a)),
    # GPSRM's protected operators. Their intervals count the jump near zero as undefined.
    "pdiv": (
        2,
        lambda a, b: _guarded(b, a / b, 1.0),
        lambda a, b, out: (_guarded(b, 1.0 / b, 0.0), _guarded(b, -out * (1.0 / b), 0.0)),
        lambda a, b: _quotient(a, b, PROTECTION_THRESHOLD),
    ),
    "psqrt": (
        1,
        lambda a: np.sqrt(abs(a)),
        lambda a, out: np.where(a == 0.0, 0.0, np.copysign(0.5 / out, a)),
        lambda a: _rising(np.sqrt, _magnitude(a)),
    ),
    "plog": (
        1,
        lambda a: _guarded(a, np.log(abs(a)), 0.0),
        lambda a, out: _guarded(a, 1.0 / a, 0.0),
        lambda a: _defined_where(
            _magnitude(a).low > PROTECTION_THRESHOLD, _rising(np.log, _magnitude(a))
        ),
    ),
    "max": _choice(np.maximum),
    "min": _choice(np.minimum),
    "atan": (1, np.arctan, lambda a, out: 1.0 / (1.0 + a * a), lambda a: _rising(np.arctan, a)),
    "asin": (1, np.arcsin, _arcsine_slope, lambda a: _rising(np.arcsin, a)),
    "acos": (
        1,
        np.arccos,
        lambda a, out: -_arcsine_slope(a, out),
        lambda a: _falling(np.arccos, a),
    ),
    "erf": (1, erf, lambda a, out: 2 / np.pi**0.5 * np.exp(-a * a), lambda a: _rising(erf, a)),
    **{
        name: _step("=" not in sign, 1.0 if ">" in sign else -1.0)
        for name, sign in COMPARISONS.items()
    },
}

# Codes are positions in the table. Files hold names, never codes.
OPERATORS = tuple(Operator(code, name, *_RULES[name]) for code, name in enumerate(_RULES))
CODES = {operator.name: operator.code for operator in OPERATORS}
PROTECTED_FORMS = {"div": "pdiv", "sqrt": "psqrt", "log": "plog"}
BRED_OPERATORS = [name for name in CODES if name not in (*PROTECTED_FORMS.values(), *COMPARISONS)]

WAVES = ("sin", "cos")

# Indexed by min(code, VARIABLE).
ARITIES = np.zeros(VARIABLE + 1, dtype=np.int64)
ARITIES[: len(OPERATORS)] = [operator.arity for operator in OPERATORS]
