"""A column's cells as numbers: its decimal mark, and one unit for `250 g` and `1 kg`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from fewterms._common.arrays import Bools, Floats
from fewterms._common.units import convert, spelled_out
from fewterms._common.wording import first_few
from fewterms._tables.spelling import CURRENCIES, read_quantity
from fewterms._tables.table import TEXT, RawColumn, Table

PLAIN_NUMBER = "1"  # The unit of a column written 470, 2.2k, 1M.
_POWERS_OF_TEN = {"p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3}
_POWERS_OF_TEN |= {"k": 3, "K": 3, "M": 6, "G": 9}
_TRUTH = {"true": 1.0, "false": 0.0}
_UNIT_IN_NAME = re.compile(r".*?[(\[]((?:[^()\[\]]|\([^()]*\))+)[)\]]")
_SPREADSHEET_SCALES = (("%", "%", 100.0), (":", "s", 86_400.0))  # The sign, the unit, the factor.
_USUAL_SHARE = 0.8  # Below this, the letters are more likely parts of labels: 2a, 2b.
# Common units of one quantity differ a thousandfold, so a tenfold gap is taken as a warning.
_WIDEST_GAP = 10

_AMBIGUOUS = "?"
_ENOUGH_VOTES = 5
_SAMPLE_CELLS = 2000
_OTHER = {".": ",", ",": "."}
# Where these signs stand before an amount, a comma in it groups thousands.
_POINT_CURRENCY = re.compile(r"[-(]?[$£¥₹] ?-?\d+,")
# A misread mark is a factor of 1,000. This far above all other cells, it is the likelier cause.
_IMPLAUSIBLE_RATIO = 100


def unit_in_name(name: str) -> str:
    """What stands in brackets at its end, as in `k (W/(m*K))`."""
    found = _UNIT_IN_NAME.fullmatch(name)
    return found[1].strip() if found else ""


def usual_marks(table: Table) -> list[str]:
    """The decimal marks that a table's cells prove. A stray cell does not make a convention."""
    votes: Counter[str] = Counter()
    for column in islice(table.columns.values(), 200):
        votes += _count_votes(column.cells[column.spelled][:_SAMPLE_CELLS].tolist())
    return [mark for mark, other in _OTHER.items() if votes[mark] > votes[other] / 4]


class Quantities:
    """`values` has NaN where a cell has no number, or one in a unit that does not fit."""

    def __init__(self, raw: RawColumn, table: Table, marks: Callable[[], list[str]]) -> None:
        self._raw, self._table = raw, table
        self.unit = raw.unit
        self.notes: list[str] = []
        self.values = np.full(len(raw.cells), np.nan)
        self._units = np.zeros(len(raw.cells), dtype=TEXT)
        self.values[raw.stored] = raw.cells[raw.stored].astype(np.float64)
        texts = raw.cells[spelled := raw.spelled].tolist()
        mark = table.options.decimal or self._decimal_mark(texts, marks)
        self.values[spelled], units = _parse(texts, mark)
        if any(units):
            self._units[spelled] = units
        if "%" in units:
            self._note("45% is read as 45, not as 0.45.")
        if "s" in units and ":" in texts[units.index("s")]:
            self._note("times are read as seconds: 00:01:30 is 90.")

    def _note(self, text: str) -> None:
        self.notes.append(f"In {self._raw.name!r}, {text}")

    def _decimal_mark(self, texts: list[str], marks: Callable[[], list[str]]) -> str:
        """The column's cells decide. Where they all read both ways (1,234), the others' do."""
        votes = _count_votes(texts)
        mark = "," if votes[","] > votes["."] else "."
        if not votes[mark] and not votes[_AMBIGUOUS]:
            return mark
        if votes[mark] or len(marks()) == 1:
            mark = mark if votes[mark] else marks()[0]
            self._check_thousands(texts, mark)
            return mark
        example, separator = next(t for t in texts if _vote(t) == _AMBIGUOUS), self._table.separator
        is_plain = "." in example and separator != ";"
        if _POINT_CURRENCY.match(example) or (is_plain and not _continue_whole_numbers(texts)):
            return "."
        self._say_or_ask([example], ".", must_ask=not is_plain or separator != ",")
        return "."

    def _check_thousands(self, texts: list[str], mark: str) -> None:
        grouped = [text for text in texts if _OTHER[mark] in text]
        doubtful = [text for text in grouped if _vote(text) == _AMBIGUOUS]
        # A cell such as 1.250,5 shows that this column does group its thousands.
        if doubtful and mark not in map(_vote, grouped) and not _POINT_CURRENCY.match(doubtful[0]):
            plain = [text for text in texts if _OTHER[mark] not in text]
            largest = max(_sizes(plain, mark), default=np.inf)
            is_far = min(_sizes(doubtful, mark)) > _IMPLAUSIBLE_RATIO * largest
            self._say_or_ask(doubtful, mark, must_ask=is_far and any(mark in t for t in plain))

    def _say_or_ask(self, texts: list[str], mark: str, *, must_ask: bool) -> None:
        """On cells that the other mark would make 1,000 times smaller or larger."""
        first, rows = texts[0], self._table.rows
        row = rows[(self._raw.cells == first).argmax() % len(rows)]
        if must_ask:
            raise ValueError(
                f"{first!r} in row {row} of column {self._raw.name!r} could be "
                f"{_value(first, '.'):g} or {_value(first, ','):g}. Pass --decimal point or "
                "--decimal comma."
            )
        likewise = f"; likewise {first_few(list(map(repr, texts[1:])), 3)}" if texts[1:] else ""
        self._note(
            f"{first!r} (row {row}) is read as {_value(first, mark):g}, not "
            f"{_value(first, _OTHER[mark]):g}{likewise}. --decimal sets the decimal mark."
        )

    def bring_to(self, wanted: str, *, differences: bool) -> None:
        """To the `wanted` unit if that is possible, and else to one of the column's own."""
        self._units[np.isnan(self.values)] = ""
        stated = self.unit or unit_in_name(self._raw.name) or wanted
        if (self._units != "").any() and not self._multiply(stated):
            self._unify(stated, differences)
        if not wanted or self.unit in ("", wanted):
            return
        if self.unit == PLAIN_NUMBER:
            self.unit = wanted
        elif (new := convert(self.values, self.unit, wanted, differences=differences)) is not None:
            old = f"{self.unit} ({spelled_out(self.unit)})"
            self._note(f"{old} is converted to {wanted} ({spelled_out(wanted)}).")
            self.values, self.unit = new, wanted

    def _multiply(self, stated: str) -> bool:
        """A lone m, M or K may be metres, molar or kelvin; beside k or each other they multiply."""
        letters = np.strings.lstrip(self._units, CURRENCIES)
        found = set(letters.tolist()) - {""}
        currencies = {unit[:1] for unit in set(self._units.tolist())} & set(CURRENCIES)
        is_clear = "k" in found or len(found) > 1 or currencies or stated == PLAIN_NUMBER
        if not (found and is_clear and found <= _POWERS_OF_TEN.keys() and len(currencies) < 2):
            return False
        self.values *= 10.0 ** np.array([_POWERS_OF_TEN.get(each, 0) for each in letters.tolist()])
        self.unit = self.unit or "".join(currencies) or PLAIN_NUMBER
        first = (letters != "").argmax()
        self._note(f"{self._raw.cells[first]!r} is read as {self.values[first]:g}, and so on.")
        return True

    def _unify(self, stated: str, differences: bool) -> None:
        """A cell without a unit has the `stated` one. Failing that, the commonest one serves."""
        has_unit = self._units != ""
        bare = ~has_unit & ~np.isnan(self.values)
        commonest = Counter(self._units[has_unit].tolist()).most_common(1)[0][0]
        for unit in filter(None, (stated, commonest)):
            values = self._converted(unit, differences)
            fits = has_unit & ~np.isnan(values)
            needed = 1 if unit == stated else max(_USUAL_SHARE * has_unit.sum(), bare.sum())
            if fits.sum() >= needed:
                break
        else:
            self.values[~bare] = np.nan
            return
        self.values, self.unit, cells = values, unit, self._raw.cells
        if (changed := fits & (self._units != unit)).any():
            self._note(f"the unit is {unit}: {cells[changed][0]!r} is {values[changed][0]:g}.")
        if (bare := bare & (np.abs(values) > 0)).any() and (unit != stated or changed.any()):
            if unit not in (stated, "%", *CURRENCIES):
                self._check_bare_cells(bare, is_mixed=bool(changed.any()))
            listed = first_few(list(map(repr, cells[bare].tolist())), 3)
            self._note(f"the cells without a unit ({listed}) are taken to be in {unit}.")

    def _converted(self, to: str, differences: bool) -> Floats:
        values, units = self.values.copy(), self._units
        if to == "%":  # Among percentages, a bare 0.45 could be 45% or 0.45%.
            values[(units == "") & (values != 0) & (np.abs(values) <= 1)] = np.nan
        for unit, cells in pd.Series(values).groupby(units.tolist()).indices.items():
            converted = convert(values[cells], unit or to, to, differences=differences)
            values[cells] = np.nan if converted is None else converted
        return values

    def _check_bare_cells(self, bare: Bools, *, is_mixed: bool) -> None:
        """Where no heading gives the unit, 250 among `1 kg` and `2 kg` may well be grams."""
        sizes = np.abs(self.values)
        if not len(others := sizes[~bare & (sizes > 0)]):
            return
        far = (sizes > _WIDEST_GAP * others.max()) | (sizes < others.min() / _WIDEST_GAP)
        if (doubtful := bare & (far | is_mixed)).any():
            raise ValueError(
                f"In column {self._raw.name!r}, {self._raw.cells[doubtful][0]!r} has no unit, and "
                f"may not be in {self.unit} as other cells are. Put its unit in brackets after the "
                "column's name, or leave the column out with --ignore."
            )

    def spreadsheet_factor(self) -> float:
        """From a spreadsheet's numbers, 0.45 for `45%` and days for `00:01:30`. NaN if they mix."""
        used = np.abs(self.values) > 0
        for mark, own, factor in _SPREADSHEET_SCALES if self.unit else ():
            cells = self._raw.cells[used & (self._units == own)].tolist()
            if marked := sum(mark in cell for cell in cells):
                converted = convert(np.array([factor]), own, self.unit)
                return np.nan if converted is None or marked < used.sum() else float(converted[0])
        return 1.0


def _parse(texts: list[str], decimal: str) -> tuple[list[float], list[str]]:
    """The values, NaN where there is none; and their units, unless all cells are plain."""
    if decimal == "." and "_" not in "".join(texts):
        with suppress(ValueError):
            return list(map(float, texts)), []
    quantities = {text: read_quantity(text, decimal) for text in set(texts)}
    if not any(quantities.values()):
        return [_TRUTH.get(text.lower(), np.nan) for text in texts], []
    found = [quantities[text] for text in texts]
    return [q.value if q else np.nan for q in found], [q.unit if q else "" for q in found]


def _value(text: str, mark: str) -> float:
    quantity = read_quantity(text, mark)
    return quantity.value if quantity else np.nan


def _sizes(texts: list[str], mark: str) -> list[float]:
    return [size for text in texts if (size := abs(_value(text, mark))) > 0]


def _continue_whole_numbers(texts: list[str]) -> bool:
    """Whether 1.122 is nearer to the column's whole numbers, such as 757, if it means 1122."""
    texts = texts[:_SAMPLE_CELLS]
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
