"""Columns that should not be inputs: identifiers, dates, constants, copies of the target."""

import re

import numpy as np
import pandas as pd

from fewterms._common.arrays import Bools, Floats
from fewterms._tables.columns import TypedColumn
from fewterms._tables.table import RawColumn

DATES = "dates or times"
_HOUR = 3600
_MOST_LEVELS = 30
_COPY_TOLERANCE = 1e-5  # On 1 - r^2: a copy in other units may have been rounded.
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
_NUMBER_THEN_TEXT = re.compile(r"[-+]?\d[\d.,]*[ ±]")
_DATE_NAME = re.compile(r"(?:^|[\W_])(?:date|datetime|timestamp)(?:$|[\W_])", re.IGNORECASE)


def why_unusable(column: TypedColumn) -> str | None:
    """The reason that no model could use a column, if there is one."""
    values = column.values[~column.blank]
    if not len(values):
        return "no values"
    if (values == values[0]).all():
        return "constant"
    if column.kind == "numbers":
        return None
    levels = len(set(values))
    if levels <= max(len(values) / 2, 3):
        return None
    if column.kind == "dates":
        return DATES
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
            return "an identifier"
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
        return "an identifier" if _ID_HINT.fullmatch(name) and _are_serial(values) else None
    levels = len(np.unique(values))
    if unnamed:
        return "a saved index" if levels == len(values) or values[0] in (0, 1) else None
    return "an identifier" if _ID_NAME.search(name) or levels > min(12, len(values) - 1) else None


def may_identify(name: str) -> bool:
    return bool(_names_a_counter(name) or _ID_HINT.fullmatch(name))


def repeated_identifier(column: TypedColumn, kept: Bools) -> str | None:
    """A note, if a column that `may_identify` names subjects of which many have several rows."""
    values = column.values[kept & ~column.blank]
    if column.kind == "numbers" and (values != np.round(values)).any():
        return None
    counts = pd.Series(values).value_counts()
    if len(counts) < _FEWEST_SERIAL_NUMBERS or counts[counts > 1].sum() < len(values) / 4:
        return None
    if column.kind == "numbers" and not (_names_a_counter(column.name) or _are_serial(values)):
        return None
    return (
        f"{column.name!r} looks like an identifier, and its {len(counts):,} values repeat over "
        f"{len(values):,} rows. If rows that share one are alike, pass --groups with that column: "
        "without it, the errors and intervals are too small."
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
    return bool(in_order or (evenly_used and (few_gaps or are_codes)))


def _names_error_bars(name: str, target: str) -> bool:
    """Error bars often grow with the target, so as an input `rate_error` would leak `rate`."""
    words, target_words = (
        re.findall(r"[^\W_]+|±", text.partition("(")[0].lower()) for text in (name, target)
    )
    others = [word for word in words if word not in target_words]
    return len(words) == len(target_words) + 1 and len(others) == 1 and others[0] in ERROR_WORDS


def copies_of_target(columns: list[TypedColumn], target: Floats) -> tuple[list[str], bool]:
    """The columns that are the target in other units, and whether any other column tracks it.

    If none does, the copy may simply be the answer: an exact straight line.
    """
    copies, others_track = [], False
    threshold = 6 + 2 * np.log(max(len(columns), 1))  # Chi-square that chance rarely reaches.
    for column in columns:
        share, rows = _explained_share(column, target)
        if rows >= _FEWEST_ROWS_TO_JUDGE and share > 1 - _COPY_TOLERANCE:
            copies.append(column.name)
        elif -rows * np.log1p(-min(share, 0.999)) > threshold:
            others_track = True
    return copies, others_track


def _explained_share(column: TypedColumn, target: Floats) -> tuple[float, int]:
    """The squared correlation of numbers, or of two labels, with the target; and its rows."""
    known = ~column.blank
    x, y = column.values[known], target[known]
    if column.kind != "numbers":
        if len(set(x)) != 2:
            return 0.0, 0
        x = (x == x[0]).astype(np.float64)
    if x.min() == x.max() or y.min() == y.max():
        return 0.0, 0
    x, y = (values / np.abs(values).max() for values in (x, y))
    x, y = x - x.mean(), y - y.mean()
    return float((x @ y) ** 2 / ((x @ x) * (y @ y))), len(x)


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
