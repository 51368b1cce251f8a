"""Physical units, read by Pint, which is slow to load and so is loaded on first use."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

Powers = tuple[tuple[str, float], ...]

# Pint works out arithmetic, such as 9**9**9, so it is given only names and small powers.
_NAME = r"(?:[^\W\d⁰¹²³⁴-⁹]|[°%‰])++"
_POWER = r"(?:(?:\^|\*\*) ?(?:-?\d\d?(?:\.\d{1,9})?|\(-?\d(?:/[1-9])?\))|-?\d|⁻?[¹²³⁴-⁹])"
_FACTOR = rf"\(*(?:1(?= ?/)|{_NAME} ?{_POWER}?)(?:\) ?{_POWER}?)*"
_UNIT = re.compile(rf"(?>{_FACTOR})(?> ?[/·⋅*.]? ?{_FACTOR})*")
_LONGEST = 80
_BARE_POWER = re.compile(r"(?<=[^\W\d_])(-?\d)")
_PRODUCT = re.compile(r"[·⋅]|\.(?!\d)")
_PLAIN_NAMES = ("", "1", "-", "pH")  # Pint reads the last as picohenry.
_DIGITS = 9


@dataclass(frozen=True, eq=False)
class Unit:
    """Two are equal if they measure one thing and have one size, as J and N*m do."""

    dimension: Powers = ()
    log_size: float = 0.0  # in the base units of its dimension
    symbols: Powers = ()
    zero: float = 0.0  # added to a reading: 273.15 for °C

    def __mul__(self, other: "Unit") -> "Unit":
        size = self.log_size + other.log_size
        dimension = tuple(sorted(_totals(self.dimension + other.dimension)))
        return Unit(dimension, size, _totals(self.symbols + other.symbols))

    def __pow__(self, exponent: float) -> "Unit":
        dimension, symbols = (
            _totals((name, power * exponent) for name, power in powers)
            for powers in (self.dimension, self.symbols)
        )
        return Unit(dimension, self.log_size * exponent, symbols)

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unit) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        if self == PLAIN:
            return "1"
        if not self.dimension and len(self.symbols) > 2:  # Unlike km/m, these say nothing.
            return f"{math.exp(self.log_size):.6g}"
        above, below = (
            [f"{name}^{abs(k):.4g}".removesuffix("^1") for name, k in self.symbols if sign * k > 0]
            for sign in (1, -1)
        )
        divisor = f"({'*'.join(below)})" if len(below) > 1 else "".join(below)
        return ("*".join(above) or "1") + f"/{divisor}" * bool(below)

    @property
    def _key(self) -> tuple[object, ...]:
        dimension = ((name, round(power, _DIGITS)) for name, power in self.dimension)
        return *dimension, round(self.log_size, _DIGITS)


PLAIN = Unit()


def _totals(powers: Iterable[tuple[str, float]]) -> Powers:
    totals: dict[str, float] = {}
    for name, power in powers:
        totals[name] = totals.get(name, 0.0) + power
    return tuple((name, power) for name, power in totals.items() if round(power, _DIGITS))


@cache
def read_unit(text: str) -> Unit:
    """Or a ValueError whose text follows the word "which"."""
    if (text := " ".join(text.split())) in _PLAIN_NAMES:
        return PLAIN
    unit, pint = pint_unit(text), registry()
    zero, one, two = _readings(unit)
    if not math.isclose(two - one, one - zero):  # A level, as in dB, is a plain number.
        return PLAIN
    items = pint.Quantity(1, unit).unit_items()
    symbols = tuple((pint.get_symbol(name).removeprefix("Δ"), float(k)) for name, k in items)
    dimension = tuple(sorted((name, float(k)) for name, k in unit.dimensionality.items()))
    return Unit(dimension, math.log(one - zero), symbols, round(zero / (one - zero), _DIGITS))


def _readings(unit: Any) -> list[float]:
    """0, 1 and 2 of it in base units."""
    import pint

    try:
        return [float(registry().Quantity(k, unit).to_base_units().magnitude) for k in range(3)]
    except (pint.PintError, ArithmeticError):
        raise ValueError("cannot be expressed in base units") from None


def spelled_out(text: str) -> str:
    """In words, by which a user sees that C was taken for coulomb."""
    return "a plain number" if read_unit(text) == PLAIN else str(pint_unit(text.strip()))


def pint_unit(text: str) -> Any:
    """As `read_unit`, but Pint's own."""
    is_paired = text.count("(") == text.count(")")
    if len(text) > _LONGEST or not is_paired or not _UNIT.fullmatch(text):
        raise ValueError("is not a product of units with small powers, such as kg*m/s^2")
    import pint

    try:
        return registry().parse_units(_PRODUCT.sub("*", _BARE_POWER.sub(r"^\1", text)))
    except pint.UndefinedUnitError as error:
        raise ValueError(f"holds the unknown unit {error.unit_names[0]!r}") from None
    except (pint.PintError, ValueError, TypeError, KeyError, SyntaxError, AssertionError):
        raise ValueError("cannot be read as a unit") from None


@cache
def registry() -> Any:
    import pint

    return pint.UnitRegistry()
