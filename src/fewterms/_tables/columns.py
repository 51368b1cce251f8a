"""Giving a column its type: numbers, labels or dates."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Bools
from fewterms._common.wording import first_few
from fewterms._tables import spelling
from fewterms._tables.names import tidy
from fewterms._tables.quantities import Quantities, usual_marks
from fewterms._tables.spelling import blanks_like_labels, is_blank, merge_spellings
from fewterms._tables.table import TEXT, RawColumn, Table, Texts

Kind = Literal["numbers", "labels", "dates"]

_MOST_CODES = 10
_FEWEST_DOSES = 3
_NO_DOSE = {"blank", "blk", "zero", "vehicle", "untreated", "control", "ctrl", "placebo"}


@dataclass(frozen=True)
class TypedColumn:
    name: str
    kind: Kind
    values: NDArray[Any]  # Floats with NaN for a blank, or else strings with None.
    unit: str = ""
    unread: dict[int, str] = field(default_factory=dict)  # Cells such as <0.01, by position.
    notes: tuple[str, ...] = ()
    spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of a label, the others.
    factor: float = 1.0  # From the numbers that a spreadsheet holds for these cells.
    origin: str = ""  # If its numbers are days, the date that they count from.

    @property
    def for_a_frame(self) -> Any:
        if not self.origin:
            return self.values
        return (
            (pd.Timestamp(self.origin) + pd.to_timedelta(self.values, "D")).round("us").to_numpy()
        )

    @property
    def is_uncalculated(self) -> bool:
        """Whether most of its cells are formulas that a workbook has no value for."""
        formulas = sum(text == spelling.UNCALCULATED for text in self.unread.values())
        return formulas > 0 and formulas > (~self.blank).sum()

    @property
    def blank(self) -> Bools:
        if self.kind == "numbers":
            return np.isnan(self.values)
        return np.array([value is None for value in self.values], dtype=np.bool_)


class ColumnReader:
    """Types columns on demand, so that one which is not wanted can raise no objection."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._marks = cache(partial(usual_marks, table))
        self._missing = {text.strip().lower() for text in table.options.missing}
        quantities = (spelling.read_quantity(text, ".") for text in self._missing)
        self._missing_values = [quantity.value for quantity in quantities if quantity]

    def read(self, name: str) -> TypedColumn:
        return self.as_found(self._table.columns[name])

    def as_found(self, raw: RawColumn, *, is_input: bool = False) -> TypedColumn:
        """The column as the kind that most of its cells are."""
        column = self.as_numbers(raw)
        column = with_zero_doses(column) if is_input else column
        if _is_numeric(column):
            return column
        column = self._labels(raw, merge=True)
        sample = column.values[~column.blank][:200]
        if sum(map(spelling.is_date, sample)) > len(sample) / 2:
            return TypedColumn(raw.name, "dates", column.values)
        return column

    def as_numbers(
        self, raw: RawColumn, unit: str = "", *, differences: bool = False
    ) -> TypedColumn:
        """The column in the given unit if it can be converted to that, and else in its own."""
        read = Quantities(raw, self._table, self._marks)
        read.values[np.isin(read.values, self._missing_values)] = np.nan
        read.bring_to(unit, differences=differences)
        gaps = np.flatnonzero(~np.isfinite(read.values))
        read.values[gaps] = np.nan
        texts = raw.cells[gaps].astype(TEXT).tolist()
        blanks = set(filter(self._means_blank, set(texts)))
        unread = {at: t for at, t in zip(gaps.tolist(), texts, strict=True) if t not in blanks}
        notes, factor = tuple(read.notes), read.spreadsheet_factor()
        return TypedColumn(raw.name, "numbers", read.values, read.unit, unread, notes, {}, factor)

    def as_labels(self, raw: RawColumn, levels: Collection[str] | None = None) -> TypedColumn:
        """The column with every spelling kept apart. A model's `levels` are never blanks."""
        if levels is None:
            levels = blanks_like_labels(set(cell_texts(raw).tolist()))
        return self._labels(raw, merge=False, levels=levels)

    def _means_blank(self, text: str) -> bool:
        if text.lower() in spelling.MISSING_NUMBERS or text.lower() in self._missing:
            return True
        quantities = (spelling.read_quantity(text, mark) for mark in ".," if self._missing_values)
        return any(q and q.value in self._missing_values for q in quantities)

    def _labels(self, raw: RawColumn, *, merge: bool, levels: Collection[str] = ()) -> TypedColumn:
        texts = cell_texts(raw).tolist()
        counts = Counter(texts)
        errors = {text for text in counts if text.startswith("#") and spelling.is_error(text)}
        labels = {
            text: tidy(text)
            for text in counts
            if (text in levels or not is_blank(text)) and text.lower() not in self._missing
            if text not in errors
        }
        merged, notes = _merged(raw.name, labels, counts) if merge else ({}, [])
        if merge and (words := blanks_like_labels(counts)):
            notes.append(
                f"In {raw.name!r}, {min(words)!r} is a blank; --categorical makes it a label."
            )
        level_of = {text: merged.get(label, label) for text, label in labels.items()}
        spellings: dict[str, tuple[str, ...]] = {}
        for text, level in level_of.items():
            if level != text:
                spellings[level] = (*spellings.get(level, ()), text)
        values = np.array(list(map(level_of.get, texts)), object)
        unread = {position: text for position, text in enumerate(texts) if text in errors}
        return TypedColumn(raw.name, "labels", values, raw.unit, unread, tuple(notes), spellings)


def uncalculated(name: str) -> str:
    return (
        f"The formulas in {name!r} were never calculated, so the workbook has no values for them. "
        "Open it in a spreadsheet program, recalculate it and save it."
    )


def check_calculated(column: TypedColumn) -> None:
    if column.is_uncalculated:
        raise ValueError(uncalculated(column.name))


def cell_texts(raw: RawColumn) -> Texts:
    """A column's cells as the file spells them."""
    if raw.cells.dtype.kind != "f":
        return raw.cells
    texts = ["" if np.isnan(value) else str(value) for value in raw.cells]  # In their own type.
    return np.array([text.removesuffix(".0") for text in texts], dtype=TEXT)


def as_days(column: TypedColumn, origin: str = "") -> TypedColumn:
    """Dates as the days since `origin`, or since the first. An order of day and month must show."""
    texts = pd.Series(column.values, dtype=object)
    readings = [pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")]
    if (
        readings[0].isna().sum() > texts.isna().sum()
        and not texts.str.match(r"\d{4}", na=True).all()
    ):
        orders = [True] if texts.str.match(r"\d+\.\d+\.", na=True).all() else [True, False]
        readings = [_in_one_order(texts, is_day_first) for is_day_first in orders]
    most = max(each.count() for each in readings)
    dates, *others = (each.dt.tz_localize(None) for each in readings if each.count() == most)
    for row in np.flatnonzero((dates != others[0]) & dates.notna())[:1] if others else ():
        raise ValueError(
            f"{texts[row]!r} in column {column.name!r} could be {dates[row]:%d %B} or "
            f"{others[0][row]:%d %B}. Write the dates as in 2024-12-31."
        )
    origin = origin or (dates.min().normalize().isoformat() if most else "")
    days = ((dates - pd.Timestamp(origin or 0)) / pd.Timedelta(days=1)).to_numpy(
        np.float64, copy=True
    )
    unread = {int(at): texts[at] for at in np.flatnonzero(dates.isna() & texts.notna())}
    return TypedColumn(column.name, "numbers", days, unread=unread, origin=origin)


def _in_one_order(texts: pd.Series, is_day_first: bool) -> pd.Series:
    """pandas turns to the other order where it must, and such a cell counts as unread."""
    dates = pd.to_datetime(texts, format="mixed", dayfirst=is_day_first, utc=True, errors="coerce")
    first = texts.str.extract(r"^(\d\d?)[-/.]\d", expand=False).astype(float)
    is_turned = first.notna() & (first != (dates.dt.day if is_day_first else dates.dt.month))
    return dates.mask(is_turned | texts.str.match(r"\d+:", na=False))


def with_zero_doses(column: TypedColumn) -> TypedColumn:
    """In a series of doses or standards, `Blank` is the dose of zero."""
    words = {text.lower() for text in column.unread.values()}
    if len(words) != 1 or not words <= _NO_DOSE:
        return column
    doses, word = np.unique(column.values[~column.blank]), min(column.unread.values())
    if len(doses) < _FEWEST_DOSES:
        return column
    if doses[0] <= 0:
        raise ValueError(
            f"Column {column.name!r} has {word!r} beside {doses[0]:g}, so it may not mean 0. Leave "
            f"it blank with --missing={word}, or read the column as labels with --categorical."
        )
    column.values[list(column.unread)] = 0.0
    note = f"In {column.name!r}, {word!r} is read as 0; --categorical reads labels instead."
    return replace(column, unread={}, notes=(*column.notes, note))


def _is_numeric(column: TypedColumn) -> bool:
    """Bounds and errors never count against a column, and other words only when they prevail."""
    numbers = column.values[~column.blank]
    if not column.unread:
        return True
    texts = Counter(column.unread.values())
    if not len(numbers):
        return all(map(spelling.is_error, texts))
    words = [text for text in texts if not spelling.stands_for_number(text)]
    in_words, distinct = sum(texts[word] for word in words), len(np.unique(numbers))
    # Stages 1, 2, 3a and 3b, or doses 10, 20 and "placebo": the words recur as the numbers do.
    are_codes = distinct <= min(_MOST_CODES, len(numbers) / 3)
    if are_codes and in_words >= max(3 * len(words), len(numbers) / 10):
        return False
    return len(numbers) >= in_words or distinct > 4 * len(words)


def _merged(
    name: str, labels: dict[str, str], counts: Counter[str]
) -> tuple[dict[str, str], list[str]]:
    """The usual spelling of each label that has another, and notes on these."""
    tidied: Counter[str] = Counter()
    for text, label in labels.items():
        tidied[label] += counts[text]
    merged, apart = merge_spellings(tidied)
    notes = []
    if merged:
        changes = first_few([f"{rare!r} as {usual!r}" for rare, usual in merged.items()], 4)
        notes.append(f"In {name!r}, read {changes}; --categorical keeps spellings apart.")
    if apart:
        listed = first_few(list(map(repr, apart)), 4)
        notes.append(f"In {name!r}, {listed} differ only in capitals, and are kept apart.")
    return merged, notes
