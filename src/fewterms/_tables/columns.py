"""Giving a column its type: numbers, labels or dates."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fewterms._arrays import Bools, Floats
from fewterms._tables import spelling
from fewterms._tables.decimal_mark import DecimalMarks
from fewterms._tables.grid import TEXT, Texts
from fewterms._tables.names import fold, tidy
from fewterms._tables.table import RawColumn, Table, first_few

Kind = Literal["numbers", "labels", "dates"]

_MOST_CODES = 10
_TRUTH = {"true": 1.0, "false": 0.0}
# Other short labels, such as the genotypes Aa and aa, can differ in letter case alone.
_SHORT_WORDS = {"no", "y", "n", "m", "f"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: NDArray[Any]  # Floats with NaN for a blank, or else strings with None.
    unit: str = ""
    unread: dict[int, str] = field(default_factory=dict)  # Cells such as <0.01, by position.
    notes: tuple[str, ...] = ()
    spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of a label, the others.

    @property
    def blank(self) -> Bools:
        if self.kind == "numbers":
            return np.isnan(self.values)
        return np.array([value is None for value in self.values], dtype=np.bool_)


class ColumnReader:
    """Types columns on demand, so that one which is not wanted can raise no objection."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._marks = DecimalMarks(table)
        self._missing = {text.strip().lower() for text in table.options.missing}
        quantities = (spelling.read_quantity(text, ".") for text in self._missing)
        self._missing_values = [quantity.value for quantity in quantities if quantity]

    def read(self, name: str, kind: Kind | None = None) -> Column:
        """The column as the given kind, or as the kind that most of its cells are."""
        return self.read_cells(self._table.columns[name], kind)

    def read_cells(self, raw: RawColumn, kind: Kind | None = None) -> Column:
        if kind == "labels":
            return self._labels(raw, merge=False)
        column = self._numbers(raw)
        if kind == "numbers" or _is_numeric(column):
            return column
        column = self._labels(raw, merge=True)
        sample = column.values[~column.blank][:200]
        if sum(map(spelling.is_date, sample)) > len(sample) / 2:
            return Column(raw.name, "dates", column.values)
        return column

    def _numbers(self, raw: RawColumn) -> Column:
        values, unit = (raw.cells.copy(), "") if raw.cells.dtype.kind == "f" else self._parse(raw)
        gaps = np.flatnonzero(~np.isfinite(values))
        texts = raw.cells[gaps].astype(TEXT).tolist()
        missing = spelling.MISSING_NUMBERS | self._missing
        unread = {
            position: text
            for position, text in zip(gaps.tolist(), texts, strict=True)
            if text.lower() not in missing
        }
        values[gaps] = np.nan
        if self._missing_values:
            values[np.isin(values, self._missing_values)] = np.nan
        notes = (f"In {raw.name!r}, 45% is read as 45, not as 0.45.",) if unit == "%" else ()
        return Column(raw.name, "numbers", values, raw.unit or unit, unread, notes)

    def _parse(self, raw: RawColumn) -> tuple[Floats, str]:
        values = np.full(len(raw.cells), np.nan)
        spelled = raw.cells != ""
        if raw.stored_as_number is not None:
            values[raw.stored_as_number] = raw.cells[raw.stored_as_number].astype(np.float64)
            spelled &= ~raw.stored_as_number
        texts = raw.cells[spelled].tolist()
        values[spelled], unit = _parse_numbers(texts, self._marks.of(raw.name, texts))
        return values, unit

    def _labels(self, raw: RawColumn, *, merge: bool) -> Column:
        texts = cell_texts(raw).tolist()
        counts = Counter(texts)
        missing = spelling.MISSING_LABELS | self._missing
        errors = {text for text in counts if text.startswith("#") and spelling.is_error(text)}
        labels = {
            text: tidy(text)
            for text in counts
            if text.lower() not in missing and text not in errors
        }
        merged = _merge_spellings(labels, counts) if merge else {}
        values = np.array([merged.get(label, label) for label in map(labels.get, texts)], object)
        unread = {position: text for position, text in enumerate(texts) if text in errors}
        changes = first_few([f"{rare!r} as {usual!r}" for rare, usual in merged.items()], 4)
        note = f"In {raw.name!r}, read {changes}; --categorical keeps spellings apart."
        spellings: dict[str, tuple[str, ...]] = {}
        for text, label in labels.items():
            if (level := merged.get(label, label)) != text:
                spellings[level] = (*spellings.get(level, ()), text)
        notes = (note,) if merged else ()
        return Column(raw.name, "labels", values, raw.unit, unread, notes, spellings)


def cell_texts(raw: RawColumn) -> Texts:
    """A column's cells as the file spells them."""
    if raw.cells.dtype.kind != "f":
        return raw.cells
    texts = ["" if np.isnan(value) else repr(value) for value in raw.cells.tolist()]
    return np.array([text.removesuffix(".0") for text in texts], dtype=TEXT)


def _parse_numbers(texts: list[str], decimal: str) -> tuple[list[float], str]:
    """The values, NaN where there is none, and the unit that the cells carry."""
    if decimal == "." and "_" not in "".join(texts):
        try:
            return list(map(float, texts)), ""
        except ValueError:
            pass
    quantities = {text: spelling.read_quantity(text, decimal) for text in set(texts)}
    if not any(quantities.values()):
        return [_TRUTH.get(text.lower(), np.nan) for text in texts], ""
    unit = _shared_unit([quantity.unit for text in texts if (quantity := quantities[text])])
    values = {text: q.value for text, q in quantities.items() if q and _fits_unit(q, unit)}
    return [values.get(text, np.nan) for text in texts], unit


def _shared_unit(units: list[str]) -> str:
    """The unit of most cells. A rarer one may be on another scale, or be part of a label (2b)."""
    unit, count = Counter(units).most_common(1)[0]
    return unit if count >= 0.8 * sum(map(bool, units)) else ""


def _fits_unit(quantity: spelling.Quantity, unit: str) -> bool:
    """Among percentages, a bare 0.45 could be 45% or 0.45%."""
    could_be_share = unit == "%" and 0 < abs(quantity.value) <= 1
    return quantity.unit == unit or not (quantity.unit or could_be_share)


def _is_numeric(column: Column) -> bool:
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


def _merge_spellings(labels: dict[str, str], counts: Counter[str]) -> dict[Any, str]:
    """Maps "North" and "north." to "north", if that is the commonest of them."""
    usual: dict[str, str] = {}
    merged = {}
    for text in sorted(labels, key=lambda text: (-counts[text], text.swapcase())):
        label, key = labels[text], fold(labels[text])
        if (len(key) > 2 or key in _SHORT_WORDS) and usual.setdefault(key, label) != label:
            merged[label] = usual[key]
    return merged
