"""How people spell numbers, dates, labels and missing values in a cell."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fewterms._columns.encoding import Column
from fewterms._common.units import DEGREES
from fewterms._tables.names import fold

# Missing in any column. Among labels, "none" or "-" can be an answer.
MISSING_LABELS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?", ".", "\\n"}
_STATES = ("known", "available", "applicable", "reported", "recorded", "evaluated", "stated")
_UNKNOWN = {"missing", "unknown", "unk", "n/k", "no data", *(f"not {word}" for word in _STATES)}
MISSING_LABELS |= {form.format(word) for word in _UNKNOWN for form in ("{}", "[{}]", "({})")}
MISSING_LABELS |= {word.replace(" ", "_") for word in _UNKNOWN}
MISSING_NUMBERS = MISSING_LABELS | {"none", "nil", "-", "--", "---", "–", "—", ".."}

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

# Other short labels, such as the genotypes Aa and aa, can differ in letter case alone.
_SHORT_WORDS = {"no", "y", "n", "m", "f"}
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s_]+(?=\d)")
_SODIUM = "Na"


class Quantity(NamedTuple):
    value: float
    unit: str


def read_quantity(text: str, decimal: str) -> Quantity | None:
    """The number, if any, in a cell such as `1,234.5`, `(3.2)`, `45%`, `12 kg` or `0:01:30`."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = text if text.isascii() else text.translate(_TYPOGRAPHY).translate(DEGREES)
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


def is_blank(text: str) -> bool:
    return text.lower() in MISSING_LABELS and text != _SODIUM


def blanks_like_labels(texts: Collection[str]) -> list[str]:
    """Words for a blank that may be labels: "unknown", and NA if it is among EU and AS."""
    labels = [text for text in texts if not is_blank(text)]
    cases, lengths = set(map(_case, labels)), list(map(len, labels))
    are_words = bool(labels) and all(map(str.isalpha, labels))
    return [
        text
        for text in texts
        if is_blank(text) and text.isalpha()
        if text.lower() == "unknown"
        or (are_words and cases == {_case(text)} and min(lengths) <= len(text) <= max(lengths))
    ]


def _case(text: str) -> str:
    """The way of typing a word that gives its capitals, or "" if none does, as for AaBb."""
    ways = (str.lower, str.upper, str.capitalize, str.title)
    return next((way.__name__ for way in ways if way(text) == text), "")


def _key(label: str) -> str:
    return fold(_BETWEEN_DIGITS.sub("|", label))


def _capitals(label: str) -> list[bool]:
    return [letter.isupper() for letter in label if letter.isalpha()]


def merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], list[str]]:
    """Maps "North" and "north." to "north", if that is the commonest of them.

    Also gives labels that differ only in their capitals, but are kept apart since these may carry
    meaning: they are short, as Co and CO, or are not a way of typing, as AaBb.
    """
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        alike[_key(label)].append(label)
    mixed = [g for g in alike.values() if any(_capitals(each) != _capitals(g[0]) for each in g[1:])]
    case_matters = any(not _case(label) and " " not in label for group in mixed for label in group)
    if len(alike) == 1 and mixed:  # The case is all that this column tells.
        case_matters |= counts[mixed[0][1]] > counts[mixed[0][0]] / 4
    merged = {}
    apart: list[str] = []
    for key, group in alike.items():
        by_case = case_matters or (len(key) <= 2 and key not in _SHORT_WORDS)
        usual: dict[tuple[bool, ...], str] = {}
        for label in group if len(group) > 1 else ():
            level = usual.setdefault(tuple(_capitals(label)) if by_case else (), label)
            if level != label:
                merged[label] = level
        if len(usual) > 1:
            apart += usual.values()
    return merged, apart


def match_level(label: str, column: Column) -> str | None:
    """The level of a model that a label spells, by the rules under which it was fitted."""
    if level := column.level_of(label):
        return level
    levels = column.levels
    if len(alike := [level for level in levels if _key(level) == _key(label)]) != 1:
        return None
    merged, _ = merge_spellings(Counter({label: 0} | dict.fromkeys(levels, 1)))
    return alike[0] if label in merged else None
