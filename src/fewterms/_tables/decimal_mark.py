"""Whether a column's numbers have a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np

from fewterms._tables.spelling import read_quantity
from fewterms._tables.table import Table

_AMBIGUOUS = "?"
_ENOUGH_VOTES = 5
_SAMPLE_CELLS = 2000


class DecimalMarks:
    """A column's own cells decide. Where they all read both ways (1,234), the other columns do."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def of(self, name: str, texts: list[str]) -> str:
        if self._table.options.decimal:
            return self._table.options.decimal
        votes = _count_votes(texts)
        if votes["."] or votes[","]:
            return "," if votes[","] > votes["."] else "."
        if not votes[_AMBIGUOUS]:
            return "."
        if len(self._marks_elsewhere) == 1:
            return self._marks_elsewhere[0]
        example = next(text for text in texts if _vote(text) == _AMBIGUOUS)
        if "." in example and self._table.separator != ";":
            return "."
        cells = self._table.columns[name].cells
        number = max(re.findall(r"[\d.,]+", example), key=len)  # The cell may hold two, with ±.
        holds = cells == example
        row = self._table.rows[
            (holds if holds.any() else np.strings.find(cells, number) >= 0).argmax()
        ]
        point, comma = (read_quantity(example, mark) for mark in ".,")
        assert point and comma
        raise ValueError(
            f"{example!r} in row {row} of column {name!r} could be {point.value:g} or "
            f"{comma.value:g}. Pass --decimal point or --decimal comma."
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
        return [mark for mark, other in (".,", ",.") if votes[mark] > votes[other] / 4]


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
