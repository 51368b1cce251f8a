"""How people spell numbers, dates and missing values in a cell."""

import math
import re
from typing import NamedTuple

# Missing in any column. Among labels, "none" or "-" can be an answer.
MISSING_LABELS = {
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "missing",
    "?",
    ".",
    "\\n",
}
MISSING_NUMBERS = MISSING_LABELS | {"none", "nil", "unknown", "-", "--", "---", "–", "—", ".."}

CURRENCIES = "$€£¥₹"
UNCALCULATED = "#UNCALCULATED!"  # Stands in for a workbook's formula that has no value yet.

_TYPOGRAPHY = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '"
)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?) ?(?:(?P<currency>[{CURRENCIES}]) ?(?P<late_sign>-?))?(?=[{decimal}]?\d)"
        rf"(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        r"(?:(?:[eE]|[dD](?=[-+])| ?[x×*] ?10\^)(?P<exponent>[-+]?\d{1,4}))?(?P<minus>-?)"
        rf"(?: ?(?P<unit>[%‰{CURRENCIES}]"
        r"|(?:°|(?![²³¹⁰-⁹¼-¾])[^\W\d_])(?:[^\W\d_]|[/°·]){0,11}))?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_LONGEST_NUMBER = 400
# Without a fraction, 1:30 could be minutes and seconds, hours and minutes, or a ratio.
_DURATION = re.compile(r"(-?)(?:(\d+):(?=\d\d:)|(?=\d+:\d\d[.,]))(\d+):([0-5]\d(?:[.,]\d+)?)")
_ERROR = re.compile(r"#[^\W\d_][\w/]*[!?]|#{3,}|Err:\d+|[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
_BOUND = re.compile(
    r"[<>≤≥~≈]=? ?(?:[-+]?[\d.,]+(?:e[-+]?\d+)?%?|[a-z]{2,4})|n[./]?d\.?|bdl|blq|lo[dq]|trace",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}|(?:19|20)\d\d-[01]\d"
    rf"|(?:\d\d?[-. ]+)?{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d\d?[- ]{_MONTH}"
)
_DATE = re.compile(rf"(?:{_DAY})(?:,?[ t]{_CLOCK})?|{_CLOCK}", re.IGNORECASE)


class Quantity(NamedTuple):
    value: float
    unit: str


def read_quantity(text: str, decimal: str) -> Quantity | None:
    """The number, if any, in a cell such as `1,234.5`, `(3.2)`, `45%`, `12 kg` or `0:01:30`."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if ":" in text and (duration := _DURATION.fullmatch(text)):
        sign, hours, minutes, seconds = duration.groups("0")
        value = 3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))
        return Quantity(-value if sign else value, "s")
    bracketed = text.startswith("(") and text.endswith(")")
    match = _NUMBER[decimal].fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return None
    sign, currency, late_sign, whole, fraction, exponent, minus, unit = match.groups("")
    minuses = bracketed + (sign + late_sign + minus).count("-")
    if minuses > 1:
        return None
    digits = whole if whole.isdecimal() else re.sub(r"\D", "", whole)
    value = float(f"{digits}.{fraction}e{exponent or 0}")
    return Quantity(-value if minuses else value, currency + unit)


def is_quantity(text: str) -> bool:
    """Whether a cell is a number under either decimal mark, with or without a unit."""
    return any(read_quantity(text, mark) for mark in ".,")


def is_number(text: str) -> bool:
    """Whether a cell is a number under either decimal mark, with at most a symbol beside it."""
    quantity = read_quantity(text, ".") or read_quantity(text, ",")
    return quantity is not None and not any(map(str.isalpha, quantity.unit))


def last_digit(text: str, value: float) -> float:
    """What one step in the last written digit of a number is worth: 0.01 for `5.50`."""
    mantissa = re.search(r"[1-9][\d.,' ]*", text)
    if not mantissa or not value:
        return 0.0
    digits = sum(map(str.isdecimal, mantissa[0]))
    return 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)


def is_error(text: str) -> bool:
    """A failed calculation: `#DIV/0!`, `inf`."""
    return _ERROR.fullmatch(text) is not None


def stands_for_number(text: str) -> bool:
    """A number, an error, or a measurement that gives no single value: `<0.01`, `n.d.`."""
    return is_number(text) or is_error(text) or _BOUND.fullmatch(text) is not None


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def is_word(text: str) -> bool:
    """Whether a cell could be a name or a unit, rather than a value or a gap."""
    return not (stands_for_number(text) or is_date(text) or text.lower() in MISSING_NUMBERS)
