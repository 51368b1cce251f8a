"""The role of each column, and why some are no inputs: identifiers, dates, copies of the target."""

import math
import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._tables.columns import TypedColumn, cell_texts
from fewterms._tables.spelling import last_digit
from fewterms._tables.table import RawColumn

Role = Literal[
    "target",
    "input",
    "error bars",
    "groups",
    "curves",
    "strata",
    "exposure",
    "event",
    "carried",
    "left out",
]

DATES, IDENTIFIER = "dates or times", "an identifier"
HARMLESS = ("no values", "constant", "an identifier or free text")  # No model could miss these.
_HOUR = 3600
_MOST_LEVELS = 30
_LINE_TOLERANCE = 1e-5  # On 1 - r^2.
# Between common units, apart from powers of ten: of time, angle, length, mass, energy and pressure.
_FACTORS = [1, 60, 3600, 24, 7, 12, 365, 365.25, 180 / np.pi, 2.54, 0.3048, 1.609344, 0.45359237]
_FACTORS += [28.349523125, 3.785411784, 4.184, 1.01325, 6.894757293, 1.33322387]
_TEMPERATURES = ((1, 273.15), (1.8, 32), (1.8, -459.67))
_FEWEST_ROWS_TO_JUDGE = 8
_MISSING_CODES = (-9999.0, -999.0, -99.0, 999.0, 9999.0, 99999.0)
ERROR_WORDS = {"err", "error", "sd", "se", "sem", "std", "stderr", "sigma", "uncertainty", "±"}

_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid)$|^id[\W_])|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(
    r"(?:row|index|obs|observation|record|case|sample|specimen|serial|run|trial|batch|lot"
    r"|patient|subject|participant)(?:[\W_]*(?:no|nr|num|number|code))?\W*|rownames|no\.|nr\.?|#",
    re.IGNORECASE,
)
# Names that only hint at an identifier, and count as one if the values are serial numbers.
_ID_HINT = re.compile(
    r"\w*(?<!ac)(?<!lip)(?<!sol)(?<!hum)(?<!gr)(?<!flu)(?<!liqu)(?<![oab])id|id(?:x|no|nr|num|ent)\w*"
    r"|(?:pat|pt|subj?|part|rec|obs|samp|seq|ser)[\W_]*(?:no|nr|num|n)?\W*",
    re.IGNORECASE,
)
_FEWEST_SERIAL_NUMBERS = 5
_FEWEST_UNIQUE_NUMBERS = 20  # So many measurements in whole numbers would have a tie.
_NUMBER_THEN_TEXT = re.compile(r"[-+]?\d[\d.,]*[ ±(]")
_DATE_NAME = re.compile(r"(?:^|[\W_])(?:date|datetime|timestamp)(?:$|[\W_])", re.IGNORECASE)


class ColumnStatus(NamedTuple):
    name: str
    role: Role
    reason: str  # Why it was left out, or else what it holds.
    unit: str = ""
    blanks: int = 0

    @property
    def description(self) -> str:
        if self.role == "left out":
            return f"left out ({self.reason})"
        return f"an input ({self.reason})" if self.role == "input" else f"the {self.role}"


class UnreadCell(NamedTuple):
    """A cell such as `<0.01` or `#DIV/0!`, which counts as a blank."""

    row: int
    column: str
    text: str


def unread_cells(column: TypedColumn, rows: Ints) -> list[UnreadCell]:
    return [UnreadCell(int(rows[at]), column.name, text) for at, text in column.unread.items()]


def why_unusable(column: TypedColumn) -> str | None:
    """The reason that no model could use a column, if there is one."""
    values = column.values[~column.blank]
    if not len(values):
        return "no values"
    if (values == values[0]).all():
        return "constant" if len(values) == len(column.values) else "constant, or else blank"
    if column.kind == "numbers":
        return None
    levels = len(set(values))
    if levels <= max(len(values) / 2, 3):
        return None
    if column.kind == "dates":
        return None
    if all(map(_NUMBER_THEN_TEXT.match, values[:20])):
        return f"numbers mixed with text or with differing units, such as {values[0][:30]!r}"
    return "an identifier or free text"


def why_unsuitable(column: TypedColumn, target: str, raw: RawColumn) -> str | None:
    """The reason to leave a column out unless the user asks for it, if there is one."""
    blank = column.blank
    values = column.values[~blank]
    if blank.mean() > 0.5:
        return "more than half blank"
    if column.kind == "dates":
        return DATES
    if column.kind == "labels":
        levels = len(set(values))
        if levels > 12 and may_identify(column.name):
            return IDENTIFIER
        return f"too many categories ({levels:,})" if levels > _MOST_LEVELS else None
    if _DATE_NAME.search(column.name) and values.min() > 20_000:
        return DATES
    if column.unit == "s" and _may_be_times_of_day(raw, values):
        return DATES
    if _names_error_bars(column.name, target) and values.min() >= 0:
        return "named as the target's error bars, which fit takes with --sigma"
    return _why_a_counter(column.name, values, raw.unnamed)


def _may_be_times_of_day(raw: RawColumn, seconds: Floats) -> bool:
    """A stopwatch starts near 00:00:00, whereas 14:32:10 is more likely read off a clock."""
    if raw.cells.dtype.kind == "f" or not (np.strings.find(raw.cells, ":") >= 0).any():
        return False
    return bool(_DATE_NAME.search(raw.name) or _HOUR <= seconds.min() <= seconds.max() < 24 * _HOUR)


def _why_a_counter(name: str, values: Floats, unnamed: bool) -> str | None:
    """1, 2, 3 may as well be a dose or a day, so the name has to say that it only counts."""
    if (values != np.round(values)).any():
        return None
    if not (unnamed or _names_a_counter(name)):
        return IDENTIFIER if _ID_HINT.fullmatch(name) and _are_serial(values) else None
    levels = len(np.unique(values))
    if unnamed:
        return "a saved index" if levels == len(values) or values[0] in (0, 1) else None
    return IDENTIFIER if _ID_NAME.search(name) or levels > min(12, len(values) - 1) else None


def may_identify(name: str) -> bool:
    return bool(_names_a_counter(name) or _ID_HINT.fullmatch(name))


def repeated_identifier(column: TypedColumn, raw: RawColumn, kept: Bools) -> str | None:
    """A note, if a column that `may_identify` names subjects of which many have several rows."""
    values = column.values[kept & ~column.blank]
    if column.kind == "numbers" and (values != np.round(values)).any():
        return None
    counts = pd.Series(cell_texts(raw)[kept & ~column.blank].tolist()).value_counts()
    if len(counts) < _FEWEST_SERIAL_NUMBERS or counts[counts > 1].sum() < len(values) / 4:
        return None
    if column.kind == "numbers" and not (_names_a_counter(column.name) or _are_serial(values)):
        return None
    return (
        f"{column.name!r} looks like an identifier, and its {len(counts):,} values repeat over "
        f"{len(values):,} rows, so it is used as --groups. --ignore takes the rows as independent."
    )


def _names_a_counter(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _COUNTER_NAME.fullmatch(name))


def _are_serial(values: Floats) -> bool:
    """Whether whole numbers look handed out rather than measured, which crowds them unevenly."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < _FEWEST_SERIAL_NUMBERS or levels[0] < 0:
        return False
    evenly_used = counts.max() <= 2 * np.median(counts)
    few_gaps = len(levels) > (levels[-1] - levels[0]) / 2
    first_seen = pd.unique(values)
    in_order = (np.diff(first_seen) > 0).all()
    are_codes = levels[0] >= 1000 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    all_differ = len(levels) == len(values) >= _FEWEST_UNIQUE_NUMBERS
    return bool(in_order or all_differ or (evenly_used and (few_gaps or are_codes)))


def _names_error_bars(name: str, target: str) -> bool:
    """Error bars often grow with the target, so as an input `rate_error` would leak `rate`."""
    words, target_words = (
        re.findall(r"[^\W_]+|±", text.partition("(")[0].lower()) for text in (name, target)
    )
    others = [word for word in words if word not in target_words]
    return len(words) == len(target_words) + 1 and len(others) == 1 and others[0] in ERROR_WORDS


def tracks(column: TypedColumn, target: Floats, rivals: int) -> bool:
    """Whether a column is correlated with the target, beyond what chance gives one of so many."""
    x, y = _pairs(column, target)
    return -len(x) * math.log1p(-min(_explained_share(x, y), 0.999)) > 6 + 2 * math.log(rivals)


def likeness(column: TypedColumn, target: Floats) -> Literal["copy", "line"] | None:
    """A copy is the target in other units, to the digits written.

    Any other exact line may as well be the law that is sought. With noise it is a calibration.
    """
    x, y = _pairs(column, target)
    if len(x) < _FEWEST_ROWS_TO_JUDGE or _explained_share(x, y) < 1 - _LINE_TOLERANCE:
        return None
    if len(np.unique(y)) == 2:
        return "copy"
    x, y = (values[:: len(x) // 500 or 1] for values in (x, y))
    x_steps, y_steps = _steps(x), _steps(y)
    with np.errstate(all="ignore"):
        slope = np.cov(x, y)[0, 1] / np.var(y, ddof=1)
        rest = x - slope * y - np.mean(x - slope * y)
        if not _is_rounding(rest, x_steps, abs(slope) * y_steps):
            return None
        factors = (each for factor in _FACTORS for each in (factor, 1 / factor))
        lines = [(f * 10 ** np.round(np.log10(abs(slope) / f)), 0.0) for f in factors]
        lines += [line for a, b in _TEMPERATURES for line in ((a, b), (1 / a, -b / a))]
        nearest = min(np.abs(x - a * y - b).mean() for a, b in lines)
    return "copy" if nearest <= 3 * np.abs(rest).mean() + 1e-6 * np.abs(x).mean() else "line"


def _steps(values: Floats) -> Floats:
    digits = [last_digit(f"{value:.15g}", value) for value in values.tolist()]
    return np.fmax(np.where(values == 0, np.median(digits), digits), 1e-6 * np.abs(values))


def _is_rounding(misses: Floats, own: Floats, targets: Floats) -> bool:
    """Round doses miss by far less than their own last digit, and yet by more than the target's."""
    misses = np.abs(misses) / 1.5  # A fitted line is itself a little off.
    is_rounded = np.mean(misses / own) > 0.08 and (misses <= (own + targets) / 2).all()
    return bool(is_rounded or (misses <= targets / 2).all())


def _pairs(column: TypedColumn, target: Floats) -> tuple[Floats, Floats]:
    """The known values, as numbers, beside the target's. Of labels, there must be two."""
    x, y = column.values[~column.blank], target[~column.blank]
    if column.kind == "numbers":
        return x, y
    return ((x == x[0]).astype(np.float64), y) if len(set(x)) == 2 else (y[:0], y[:0])


def _explained_share(x: Floats, y: Floats) -> float:
    if not len(x) or x.min() == x.max() or y.min() == y.max():
        return 0.0
    x, y = (values / np.abs(values).max() for values in (x, y))
    x, y = x - x.mean(), y - y.mean()
    return float((x @ y) ** 2 / ((x @ x) * (y @ y)))


def suspected_missing_code(column: TypedColumn) -> float | None:
    """A value such as -999 that lies far outside the rest of its column."""
    if column.kind != "numbers":
        return None
    values = column.values[~column.blank]
    for code in (values.min(), values.max()):
        if code in _MISSING_CODES:
            rest = values[values != code]
            if len(rest) > 4 and abs(code - np.median(rest)) > 3 * np.ptp(rest):
                return float(code)
    return None
