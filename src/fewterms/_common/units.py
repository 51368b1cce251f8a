"""Physical units, read as a scientist means them.

Pint knows picopints and works out arithmetic such as 9**9**9. So the text is parsed here, and Pint
is only asked for the size of one known name at a time. It is slow to load, and is loaded on use.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

from fewterms._common.arrays import Floats

Powers = tuple[tuple[str, float], ...]

_PREFIX = "[fpnµμumcdhkMGT]?"
_METRIC = (
    "m|g|s|A|K|mol|cd|Hz|N|Pa|J|W|C|V|F|Ω|ohm|S|Wb|T|H|lm|lx|Bq|Gy|Sv|kat|L|l|M|eV|Da|bar|cal|Wh|"
    "Ah|VA|torr|rad|sr|Ci|St|U|B|bit|sec"
)
_OTHERS = (
    "min|h|hr|d|yr|t|Mt|Gt|ha|cc|Å|in|ft|yd|mi|nmi|lb|oz|lbf|kgf|kip|dyn|psi|ksi|atm|mmHg|"
    "cmHg|inHg|cmH2O|inH2O|mph|kph|hp|Btu|BTU|P|cP|G|mG|kG|Oe|pc|kpc|Mpc|ly|amu|amp|deg|°C|°F|"
    "degC|degF|degR|delta_degC|delta_degF|arcmin|arcsec|%|‰|ppm"
)
_SYMBOL = re.compile(rf"{_PREFIX}(?:{_METRIC})|{_OTHERS}")
_SPELLINGS = {"hrs": "h", "mins": "min", "secs": "s", "yrs": "yr", "lbs": "lb", "mcg": "µg"}
_SPELLINGS |= {"rpm": "rev/min", "rps": "rev/s", "bpm": "1/min", "°K": "K", "°": "deg"}
_SPELLINGS |= {"mcd": "millicandela", "amps": "A", "cps": "1/s", "dimensionless": "1"}
# Symbols that are written with nothing between them: Nm, mPas, and the end of J/molK.
_JOINED = re.compile(rf"({_PREFIX}(?:N|Pa|J|V|Ω))([cm]?m|s)|(mol|k?g)(K|°C)")
# Plain numbers that convert only to their own kind. Arbitrary units and counts may take a prefix.
_KINDS = {"dB": 1.0, "dBm": 1.0, "dBA": 1.0, "pH": 1.0, "a.u.": 1.0, "OD": 1.0, "mAU": 1.0}
_KINDS |= dict.fromkeys(("mol%", "wt%", "vol%", "at%"), 0.01)
_COUNTED = re.compile(rf"({_PREFIX})(IU|CFU|cfu|Eq|eq|Osm|RFU|RLU|cells|copies)")
_PARTS = {"ppb": 1e-9, "ppbv": 1e-9, "ppmv": 1e-6}
_NICKNAMES = {"feet", "celsius", "fahrenheit", "tonne", "micron", "angstrom", "dyne", "erg"}
_HIDDEN = {"radian": "angle", "bit": "bit"}  # Pint gives these no dimension.
_TURNS = ("rev", "revolution", "turn", "cycle")
_OF_TWO_SIZES = ("gal", "gallon", "pint", "quart", "cup", "ton", "barrel")  # US or imperial.
_IN_DOUBT = {"gr": "gram or grain", "ppt": "parts per thousand or per trillion"}
_IN_DOUBT |= {"mil": "a millilitre, or a thousandth of an inch", "AU": "absorbance or a length"}

_NAME = r"a\.u\.|(?:cm|in)H2O|°?[^\W\d]+%?|[°%‰]|1(?= ?[/)])"
_POWER = r" ?(?:\^|\*\*) ?(?:(-?\d\d?(?:\.\d{1,9})?)|\((-?\d)(?:/([1-9]))?\))|(-?\d)"
_FACTOR = re.compile(rf"({_NAME}|\))(?:{_POWER})?(?![\d^])|(\(|/|\*|[·⋅. ])")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹₂−\u2126\u212b", "-01234567892-ΩÅ")
DEGREES = str.maketrans({"℃": "°C", "℉": "°F", "º": "°"})
_NOT_A_PRODUCT = "is not a product of units with small powers, such as kg*m/s^2"
_LONGEST = 80
_HIGHEST_POWER = 12
_DIGITS = 9


@dataclass(frozen=True, eq=False)
class Unit:
    """Two are equal if they measure one thing and have one size, as J and N*m do."""

    dimension: Powers = ()
    log_size: float = 0.0  # in the base units of its dimension
    symbols: Powers = ()
    zero: float = 0.0  # added to a reading: 273.15 for °C
    names: Powers = ()  # in words
    kinds: Powers = ()  # what the dimension does not show, such as an angle

    def __mul__(self, other: "Unit") -> "Unit":
        dimension = tuple(sorted(_totals(self.dimension + other.dimension)))
        size, symbols = self.log_size + other.log_size, _totals(self.symbols + other.symbols)
        names, kinds = _totals(self.names + other.names), _totals(self.kinds + other.kinds)
        return Unit(dimension, size, symbols, 0.0, names, kinds)

    def __pow__(self, exponent: float) -> "Unit":
        dimension, symbols, names, kinds = (
            _totals((name, power * exponent) for name, power in powers)
            for powers in (self.dimension, self.symbols, self.names, self.kinds)
        )
        return Unit(dimension, self.log_size * exponent, symbols, 0.0, names, kinds)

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
        return _fraction(self.symbols, "*", "/", "^")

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


def _fraction(powers: Powers, times: str, over: str, to: str) -> str:
    above, below = (
        [f"{name}{to}{abs(k):.4g}".removesuffix(f"{to}1") for name, k in powers if sign * k > 0]
        for sign in (1, -1)
    )
    divisor = f"({times.join(below)})" if len(below) > 1 else "".join(below)
    return (times.join(above) or "1") + f"{over}{divisor}" * bool(below)


def spelled_out(text: str) -> str:
    """In words, by which a user sees how it was read."""
    names = read_unit(text).names
    return _fraction(names, " * ", " / ", " ** ") if names else "a plain number"


def convert(values: Floats, unit: str, to: str, *, differences: bool = False) -> Floats | None:
    """The values in another unit, or None if it is unknown, in doubt, or measures something else.

    A temperature of 1 K is -272.15 °C, but a difference of 1 K, such as an error bar, is 1 °C.
    """
    if unit == to:
        return values
    try:
        source, wanted = read_unit(unit), read_unit(to)
    except ValueError:
        return None
    ratio = source / wanted
    kinds = dict(ratio.kinds)
    # A turn is one event, as in 600 rpm = 10 Hz. It is 2π only if the other unit has an angle.
    turns, angles = kinds.pop("turn", 0.0), kinds.pop("angle", 0.0)
    if ratio.dimension or kinds or angles not in (0, -turns):
        return None
    factor = float(f"{math.exp(ratio.log_size) / math.tau**angles:.14g}")
    return values * factor if differences else (values + source.zero) * factor - wanted.zero


@cache
def read_unit(text: str) -> Unit:
    """Or a ValueError whose text follows the word "which"."""
    text = " ".join(text.translate(_SUPERSCRIPTS).translate(DEGREES).split())
    if text in ("", "1", "-"):
        return PLAIN
    if len(text) > _LONGEST:
        raise ValueError(_NOT_A_PRODUCT)
    text = re.sub(r"\b(?:square|sq) (\w+)|(\w+) squared\b", r"\1\2^2", text)
    text = re.sub(r"\bcubic (\w+)|(\w+) cubed\b", r"\1\2^3", text).replace(" per ", "/")
    text = re.sub(r"/ ?mK\b", "/m K", text)  # As in W/mK, where it is no millikelvin.
    text = re.sub(r"\b(mol|wt|vol|at)\.? ?%", r"\1%", text)
    unit = _product(text)
    if any(abs(power) > _HIGHEST_POWER for _, power in unit.symbols) or abs(unit.log_size) > 300:
        raise ValueError(_NOT_A_PRODUCT)
    return unit


def _product(text: str) -> Unit:
    """All that follows a slash divides, as in W/m·K, up to the end of its bracket."""
    groups: list[list[Unit]] = [[]]
    signs, position, wants_factor = [1], 0, True
    while position < len(text):
        if not (token := _FACTOR.match(text, position)):
            raise ValueError(_NOT_A_PRODUCT)
        name, decimal, above, below, bare, mark = token.groups()
        position = token.end()
        if mark == "(":
            groups, signs, wants_factor = [*groups, []], [*signs, 1], True
        elif mark == "*" and signs[-1] < 0:
            raise ValueError("can be read in two ways without brackets, as in J/(mol*K)")
        elif (wants_factor and mark not in (None, " ")) or (
            name == ")" and (wants_factor or len(groups) == 1)
        ):
            raise ValueError(_NOT_A_PRODUCT)
        elif mark:
            signs[-1] = -1 if mark == "/" else signs[-1]
            wants_factor |= mark != " "
        else:
            power = float(decimal or above or bare or 1) / float(below or 1)
            if name == ")":
                unit, signs = _multiplied(groups.pop()), signs[:-1]
            else:
                unit = _named(name, has_power=power != 1)
            groups[-1].append(unit if power * signs[-1] == 1 else unit ** (power * signs[-1]))
            wants_factor = False
    if wants_factor or len(groups) > 1:
        raise ValueError(_NOT_A_PRODUCT)
    return _multiplied(groups[0])


def _multiplied(factors: list[Unit]) -> Unit:
    """A lone factor keeps its zero."""
    return reduce(Unit.__mul__, factors)


def _named(word: str, *, has_power: bool) -> Unit:
    def plain(size: float = 1.0, kind: str = "") -> Unit:
        own = ((word, 1.0),)
        return Unit((), math.log(size), own, names=own, kinds=((kind, 1.0),) * bool(kind))

    word = word.replace("Torr", "torr")
    if word == "1" or word in _SPELLINGS:
        return read_unit(_SPELLINGS.get(word, word))
    if word in _IN_DOUBT:
        raise ValueError(f"holds {word!r}, a unit that may be {_IN_DOUBT[word]}")
    if word in _KINDS or word in _PARTS:
        return plain(_KINDS[word], word) if word in _KINDS else plain(_PARTS[word])
    if word.removesuffix("s") in _TURNS:
        return plain(kind="turn")
    if counted := _COUNTED.fullmatch(word):
        return plain(math.exp(_from_pint(f"{counted[1]}m").log_size), counted[2].lower())
    if word.removesuffix("s") in _OF_TWO_SIZES:
        return replace(unit := _from_pint(word), kinds=unit.names)
    if _SYMBOL.fullmatch(word) or _is_full_name(word):
        return _from_pint(word)
    if len(word) > 4 and word.istitle() and _is_full_name(word.lower()):  # Kelvin, Celsius.
        return _from_pint(word.lower())
    if (joined := _JOINED.fullmatch(word)) and not has_power:  # Nm3 is a normal cubic metre.
        return _multiplied([_from_pint(part) for part in joined.groups() if part])
    raise ValueError(f"holds the unknown unit {word!r}")


def _is_full_name(word: str) -> bool:
    """Such as `kilometres`, and not a short form that happens to be one of Pint's."""
    name = word.replace("metre", "meter").replace("litre", "liter")
    found = _registry().parse_unit_name(name)
    spelt = {prefix + unit for prefix, unit, _ in found} | _NICKNAMES
    return bool(found and {name, name.removesuffix("s"), name.removesuffix("es")} & spelt)


def _from_pint(word: str) -> Unit:
    pint = _registry()
    try:
        name = pint.get_name(word)
        zero, one, two = (pint.Quantity(k, name).to_base_units() for k in (0.0, 1.0, 2.0))
    except (AttributeError, TypeError, ValueError, ArithmeticError):  # Pint's are of these kinds.
        raise ValueError(f"holds the unknown unit {word!r}") from None
    size, names = one.magnitude - zero.magnitude, ((name, 1.0),)
    if size <= 0 or not math.isclose(two.magnitude - one.magnitude, size):  # A level, as decibel.
        return Unit(names=names, kinds=names)
    dimension = tuple(sorted((each, float(k)) for each, k in one.dimensionality.items()))
    kinds = [(_HIDDEN[each], float(k)) for each, k in one.unit_items() if each in _HIDDEN]
    symbols = ((pint.get_symbol(name).removeprefix("Δ"), 1.0),)
    offset = round(zero.magnitude / size, _DIGITS)
    return Unit(dimension, math.log(size), symbols, offset, names, tuple(kinds))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
