"""What a column of numbers leaves open: its decimal mark, and the unit of `250 g` and `1 kg`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._common.units import convert, spelled_out
from fewterms._common.wording import first_few
from fewterms._tables.spelling import CURRENCIES, read_quantity
from fewterms._tables.table import TEXT, RawColumn, Table, Texts

_AMBIGUOUS = "?"
_ENOUGH_VOTES = 5
_SAMPLE_CELLS = 2000
_OTHER = {".": ",", ",": "."}
# Where these signs stand before an amount, a comma in it groups thousands.
_POINT_CURRENCY = re.compile(r"[-(]?[$£¥₹] ?-?\d+,")
# A misread mark is a factor of 1,000. This far above all other cells, it is the likelier cause.
_IMPLAUSIBLE_RATIO = 100

PLAIN_NUMBER = "1"  # The unit of a column written 470, 2.2k, 1M.
_POWERS_OF_TEN = {"p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3}
_POWERS_OF_TEN |= {"k": 3, "K": 3, "M": 6, "G": 9}
_UNIT_IN_NAME = re.compile(r".*?[(\[]((?:[^()\[\]]|\([^()]*\))+)[)\]]")
_USUAL_SHARE = 0.8  # Below this, the letters are more likely parts of labels: 2a, 2b.
# Common units of one quantity differ a thousandfold, so a tenfold gap is taken as a warning.
_WIDEST_GAP = 10


class DecimalMarks:
    """A column's own cells decide. Where they all read both ways (1,234), the other columns do."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def of(self, raw: RawColumn, texts: list[str]) -> tuple[str, tuple[str, ...]]:
        """The mark, and a note on any cells that the other mark would make 1,000 times smaller."""
        if self._table.options.decimal:
            return self._table.options.decimal, ()
        votes = _count_votes(texts)
        if votes["."] or votes[","]:
            mark = "," if votes[","] > votes["."] else "."
        elif not votes[_AMBIGUOUS]:
            return ".", ()
        elif len(self._marks_elsewhere) == 1:
            mark = self._marks_elsewhere[0]
        else:
            return self._without_votes(raw, texts)
        return mark, self._check_thousands(raw, texts, mark)

    def _without_votes(self, raw: RawColumn, texts: list[str]) -> tuple[str, tuple[str, ...]]:
        example = next(text for text in texts if _vote(text) == _AMBIGUOUS)
        if _POINT_CURRENCY.match(example):
            return ".", ()
        if "." in example and self._table.separator != ";":
            if not _continue_whole_numbers(texts[:_SAMPLE_CELLS]):
                return ".", ()
            if self._table.separator == ",":
                return ".", (self._note(raw, [example], "."),)
        raise ValueError(self._question(raw, example))

    def _check_thousands(self, raw: RawColumn, texts: list[str], mark: str) -> tuple[str, ...]:
        grouped = [text for text in texts if _OTHER[mark] in text]
        doubtful = [text for text in grouped if _vote(text) == _AMBIGUOUS]
        # A cell such as 1.250,5 shows that this column does group its thousands.
        if not doubtful or mark in map(_vote, grouped) or _POINT_CURRENCY.match(doubtful[0]):
            return ()
        plain = [text for text in texts if _OTHER[mark] not in text]
        largest = max(_sizes(plain, mark), default=np.inf)
        if any(mark in text for text in plain) and (
            min(_sizes(doubtful, mark)) > _IMPLAUSIBLE_RATIO * largest
        ):
            raise ValueError(self._question(raw, doubtful[0]))
        return (self._note(raw, doubtful, mark),)

    def _row(self, raw: RawColumn, text: str) -> int:
        return int(self._table.rows[(raw.cells == text).argmax() % len(self._table.rows)])

    def _question(self, raw: RawColumn, example: str) -> str:
        point, comma = (_value(example, mark) for mark in ".,")
        return (
            f"{example!r} in row {self._row(raw, example)} of column {raw.name!r} could be "
            f"{point:g} or {comma:g}. Pass --decimal point or --decimal comma."
        )

    def _note(self, raw: RawColumn, texts: list[str], mark: str) -> str:
        first, others = texts[0], [repr(text) for text in texts[1:]]
        likewise = f"; likewise {first_few(others, 3)}" if others else ""
        return (
            f"In {raw.name!r}, {first!r} (row {self._row(raw, first)}) is read as "
            f"{_value(first, mark):g}, not {_value(first, _OTHER[mark]):g}{likewise}. --decimal "
            "sets the decimal mark."
        )

    @cached_property
    def _marks_elsewhere(self) -> list[str]:
        votes: Counter[str] = Counter()
        for column in islice(self._table.columns.values(), 200):
            if column.cells.dtype.kind != "f":
                stored = column.stored_as_number
                cells = column.cells if stored is None else column.cells[~stored]
                votes += _count_votes(cells[:_SAMPLE_CELLS].tolist())
        # A stray cell does not make a convention.
        return [mark for mark, other in _OTHER.items() if votes[mark] > votes[other] / 4]


def _value(text: str, mark: str) -> float:
    quantity = read_quantity(text, mark)
    return quantity.value if quantity else np.nan


def _sizes(texts: list[str], mark: str) -> list[float]:
    return [size for text in texts if (size := abs(_value(text, mark))) > 0]


def _continue_whole_numbers(texts: list[str]) -> bool:
    """Whether 1.122 is nearer to the column's whole numbers, such as 757, if it means 1122."""
    whole = _sizes([text for text in texts if "." not in text], ".")
    pointed = _sizes([text for text in texts if "." in text], ".")
    if not whole or not pointed:
        return False
    return bool(np.median(whole) > np.sqrt(1000) * min(pointed) and max(whole) < 1000)


def _count_votes(texts: Iterable[str]) -> Counter[str]:
    votes: Counter[str] = Counter()
    for text in islice((text for text in texts if "." in text or "," in text), _SAMPLE_CELLS):
        votes[_vote(text)] += 1
        if abs(votes["."] - votes[","]) >= _ENOUGH_VOTES:
            break
    return votes


def _vote(text: str) -> str:
    point, comma = read_quantity(text, "."), read_quantity(text, ",")
    if point and comma:
        return _AMBIGUOUS if point != comma else ""
    return "." if point else "," if comma else ""


@dataclass(frozen=True)
class Measured:
    values: Floats  # NaN where a cell has no number, or one in a unit that does not fit.
    unit: str
    notes: tuple[str, ...] = ()


def unit_in_name(name: str) -> str:
    """What stands in brackets at its end, as in `k (W/(m*K))`."""
    found = _UNIT_IN_NAME.fullmatch(name)
    return found[1].strip() if found else ""


def in_one_unit(
    raw: RawColumn, values: Floats, units: Texts, expected: str, *, differences: bool
) -> Measured:
    """A cell without a unit has that of the heading, or else the `expected` one."""
    if not (units != "").any():
        return Measured(values, raw.unit)
    stated = raw.unit or unit_in_name(raw.name) or expected
    if multiplied := _multiplied(raw, values, units, stated):
        return multiplied
    counts = Counter(units[units != ""].tolist())
    bare = (units == "") & ~np.isnan(values)
    for unit in filter(None, (stated, counts.most_common(1)[0][0])):
        converted = _converted(values, units, unit, differences)
        fits = (units != "") & ~np.isnan(converted)
        if unit == stated and fits.any():
            return _noting_changes(raw, converted, units, unit)
        if fits.sum() >= max(_USUAL_SHARE * counts.total(), bare.sum()):
            return _with_bare_cells(raw, _noting_changes(raw, converted, units, unit), bare, units)
    return Measured(np.where(bare, values, np.nan), raw.unit)


def _multiplied(raw: RawColumn, values: Floats, units: Texts, stated: str) -> Measured | None:
    """A lone m, M or K may be metres, molar or kelvin; beside k or each other they multiply."""
    letters = np.strings.lstrip(units, CURRENCIES)
    found = set(letters.tolist()) - {""}
    currencies = {unit[0] for unit in set(units.tolist()) if unit and unit[0] in CURRENCIES}
    if not found or not found <= _POWERS_OF_TEN.keys() or len(currencies) > 1:
        return None
    if not ("k" in found or len(found) > 1 or currencies or stated == PLAIN_NUMBER):
        return None
    scaled = values * 10.0 ** np.array([_POWERS_OF_TEN.get(each, 0) for each in letters.tolist()])
    first = (letters != "").argmax()
    note = f"In {raw.name!r}, {raw.cells[first]!r} is read as {scaled[first]:g}, and so on."
    return Measured(scaled, raw.unit or "".join(currencies) or PLAIN_NUMBER, (note,))


def _converted(values: Floats, units: Texts, to: str, differences: bool) -> Floats:
    result = values.copy()
    if to == "%":  # Among percentages, a bare 0.45 could be 45% or 0.45%.
        result[(units == "") & (values != 0) & (np.abs(values) <= 1)] = np.nan
    codes: dict[str, int] = {}
    kinds = np.array([codes.setdefault(unit, len(codes)) for unit in units.tolist()])
    order = np.argsort(kinds, kind="stable")
    for unit, cells in zip(codes, np.split(order, np.bincount(kinds).cumsum()), strict=False):
        if unit:
            converted = convert(values[cells], unit, to, differences=differences)
            result[cells] = np.nan if converted is None else converted
    return result


def _noting_changes(raw: RawColumn, values: Floats, units: Texts, unit: str) -> Measured:
    changed = np.flatnonzero((units != "") & (units != unit) & ~np.isnan(values))
    if not len(changed):
        return Measured(values, unit)
    note = (
        f"{raw.name!r} is converted to {unit}: {raw.cells[changed[0]]!r} is {values[changed[0]]:g}."
    )
    if ((units == "") & (np.abs(values) > 0)).any():
        note += f" Its cells without a unit are taken to be in {unit}."
    return Measured(values, unit, (note,))


def _with_bare_cells(raw: RawColumn, column: Measured, bare: Bools, units: Texts) -> Measured:
    """Where no heading gives the unit, 250 among `1 kg` and `2 kg` may well be grams."""
    sizes = np.abs(column.values)
    bare, others = bare & (sizes > 0), sizes[(units != "") & (sizes > 0)]
    if not bare.any() or not len(others):
        return column
    far = (sizes > _WIDEST_GAP * others.max()) | (sizes < others.min() / _WIDEST_GAP)
    if (
        column.unit not in ("%", *CURRENCIES)
        and (doubtful := bare & (far | bool(column.notes))).any()
    ):
        raise ValueError(
            f"In column {raw.name!r}, {raw.cells[doubtful][0]!r} has no unit, and may not be in "
            f"{column.unit} as other cells are. Put its unit in brackets after the column's name, "
            "or leave the column out with --ignore."
        )
    cells = first_few(list(map(repr, raw.cells[bare].astype(TEXT).tolist())), 3)
    note = f"In {raw.name!r}, the cells without a unit ({cells}) are taken to be in {column.unit}."
    return replace(column, notes=(note,))


def spreadsheet_factor(raw: RawColumn, values: Floats, unit: str) -> float:
    """What turns a spreadsheet's numbers into these values, or NaN if no one factor does.

    It holds `45%` as 0.45, and `00:01:30` as a fraction of a day.
    """
    cells = raw.cells[np.abs(values) > 0] if raw.cells.dtype == TEXT else np.array([], TEXT)
    for mark, own, factor in (("%", "%", 100.0), (":", "s", 86_400.0)):
        if (marked := np.strings.find(cells, mark) >= 0).any():
            converted = convert(np.array([factor]), own, unit) if marked.all() else None
            return np.nan if converted is None else float(converted[0])
    return 1.0


def in_unit(column: Measured, name: str, unit: str, *, differences: bool) -> Measured:
    """A column in the unit that a model, or the target, has."""
    if not unit or column.unit in ("", unit):
        return column
    if column.unit == PLAIN_NUMBER:
        return replace(column, unit=unit)
    values = convert(column.values, column.unit, unit, differences=differences)
    if values is None:
        return column
    note = (
        f"{name!r} is converted from {column.unit} ({spelled_out(column.unit)}) to {unit} "
        f"({spelled_out(unit)})."
    )
    return Measured(values, unit, (*column.notes, note))
