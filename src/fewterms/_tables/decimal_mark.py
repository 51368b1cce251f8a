"""Whether a column's numbers have a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np

from fewterms._common.wording import first_few
from fewterms._tables.spelling import read_quantity
from fewterms._tables.table import RawColumn, Table

_AMBIGUOUS = "?"
_ENOUGH_VOTES = 5
_SAMPLE_CELLS = 2000
_OTHER = {".": ",", ",": "."}
# Where these signs stand before an amount, a comma in it groups thousands.
_POINT_CURRENCY = re.compile(r"[-(]?[$£¥₹] ?-?\d+,")
# A misread mark is a factor of 1,000. This far above all other cells, it is the likelier cause.
_IMPLAUSIBLE_RATIO = 100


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
