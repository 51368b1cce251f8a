"""Telling the rows of data below a header from units, notes, totals and broken lines."""

import re

import numpy as np

from fewterms._common.arrays import Bools, Ints
from fewterms._tables.grid import Grid
from fewterms._tables.headings import Heading
from fewterms._tables.joins import LaterHeaders
from fewterms._tables.names import tidy
from fewterms._tables.spelling import is_number, is_quantity, is_word
from fewterms._tables.table import NOT_NAMED, ReadOptions, RowsLeftOut, name_rows

_RULE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*")
_MOST_UNIT_ROWS = 3


class Body:
    """The rows below the header, from which each step takes some and records why."""

    def __init__(self, grid: Grid, heading: Heading, numeric: Ints, options: ReadOptions) -> None:
        self._grid = grid
        self._options = options
        self._titles = heading.cells
        self._top = top = heading.end
        self._cells = grid.cells[top:, : len(self._titles)]
        self._numbers = grid.rows[top:]
        self._numeric = numeric[numeric < len(self._titles)]
        self._filled = grid.cells[top:] != ""
        self._kept = np.ones(len(self._cells), dtype=np.bool_)
        self._shown = self._kept.copy()  # Also the rows that `keep_every_row` holds on to.
        self._below_header: list[list[str]] = [heading.second_row] if heading.second_row else []
        self._other_headers: list[int] = []
        self.left_out: list[RowsLeftOut] = []
        self.not_data: list[RowsLeftOut] = []
        self.notes: list[str] = []

    def take_units(self) -> list[str]:
        """Each column's unit, from the rows of words between the header and the numbers."""
        units = [""] * len(self._titles)
        for row in range(min(_MOST_UNIT_ROWS, len(self._cells) - 1)):
            if self._is_rule(row):
                self._leave_out([row], "a ruled line")
            elif self._is_heading(row) and not self._is_note(row):
                self._leave_out([row], "units")
                found = zip(self._cells[row].tolist(), self._titles, strict=True)
                units = ["" if unit == title else _bare_unit(unit) for unit, title in found]
            else:
                break
            self._below_header.append(self._cells[row].tolist())
        return units

    def data_rows(self, headers: LaterHeaders) -> Ints:
        """The positions in the grid of the rows that hold data."""
        if self._kept.any():
            self._options.check_rows(self._numbers[self._kept])
            self._take_repeated_headers(headers)
            self._take_second_table()
            self._leave_out(~self._options.names(self._numbers), NOT_NAMED)
            self._take_notes()
            self._check_other_headers()
            self._take_broken_rows()
        numbers = self._numbers[self._shown]
        if len(numbers):
            empty = self._grid.empty_rows
            self._record(empty[(empty > numbers[0]) & (empty < numbers[-1])], "empty")
        if len(hidden := np.intersect1d(self._grid.hidden_rows, numbers).astype(np.int64)):
            self.notes.append(
                f"{name_rows(hidden)}: hidden in the sheet, but read. --rows names the rows to use."
            )
        return self._top + np.flatnonzero(self._shown)

    def _take(self, rows: list[int] | Ints | Bools) -> Bools:
        leaving = np.zeros_like(self._kept)
        leaving[rows] = True
        leaving &= self._kept
        self._kept &= ~leaving
        return leaving

    def _leave_out(self, rows: list[int] | Ints | Bools, reason: str) -> None:
        leaving = self._take(rows)
        self._shown &= ~leaving
        self._record(self._numbers[leaving], reason)

    def _set_aside(self, rows: list[int] | Ints | Bools, reason: str) -> None:
        """For rows that give no values, though the user may count them as rows of the table."""
        if not self._options.keep_every_row:
            self._leave_out(rows, reason)
        elif numbers := self._numbers[self._take(rows)].tolist():
            self.not_data.append(RowsLeftOut(reason, tuple(numbers)))

    def _record(self, numbers: Ints, reason: str) -> None:
        if len(numbers):
            self.left_out.append(RowsLeftOut(reason, tuple(numbers.tolist())))

    def _values(self, row: int) -> list[str]:
        return [cell for cell in self._grid.cells[self._top + row].tolist() if cell]

    def _is_rule(self, row: int) -> bool:
        return all(len(cell) < 1000 and _RULE.fullmatch(cell) for cell in self._values(row))

    def _is_heading(self, row: int) -> bool:
        """Whether a row has words where the numbers belong. "1" is the unit of a ratio."""
        cells = self._cells[row, self._numeric].tolist()
        # `2 kg` is a value, but beside other words `1000 t` may be a unit.
        words = sum(is_word(cell) and not is_quantity(cell) for cell in cells)
        return words > cells.count("1") and not any(is_number(c) and c != "1" for c in cells)

    def _is_note(self, row: int) -> bool:
        """A comment, or a line of words that stands alone at the left of the table."""
        first, *others = self._values(row)
        if not is_word(first) or not self._filled[row, : self._numeric[:1].sum() + 1].any():
            return False
        if first.startswith(("# ", "```")) and not any(map(is_number, others)):
            return True
        if self._grid.fields[self._top + row] == 1:
            return len(self._titles) > 1
        return not others and len(self._titles) > 1 and " " in first

    def _take_repeated_headers(self, headers: LaterHeaders) -> None:
        repeats = [row - self._top for row in headers.repeats]
        suspects = [row - self._top for row in headers.others]
        # A block of statistics may repeat the names of the numbers alone.
        repeats += [row for row in suspects if self._repeats_numeric_titles(row)]
        for row in repeats.copy():
            below = range(row + 1, row + 1 + len(self._below_header))
            if below and self._cells[below.start : below.stop].tolist() == self._below_header:
                repeats += below
            elif row + 1 < len(self._cells):
                suspects.append(row + 1)
        self._leave_out(repeats, "repeats the header")
        self._other_headers = [row for row in suspects if self._kept[row] and self._is_heading(row)]

    def _repeats_numeric_titles(self, row: int) -> bool:
        names = [(self._cells[row, at], self._titles[at]) for at in self._numeric]
        follows_gap = self._numbers[row] - 1 in self._grid.empty_rows
        agree = all(cell in ("", title) for cell, title in names)
        return agree and self._is_heading(row) and not follows_gap

    def _take_second_table(self) -> None:
        """New headings after an empty row start something else, such as a block of statistics."""
        after_gap = np.isin(self._numbers - 1, self._grid.empty_rows) & self._kept
        after_gap[: self._kept.argmax() + 1] = False
        for row in np.flatnonzero(after_gap)[:1000]:
            words = sum(map(is_word, self._cells[row, self._numeric].tolist()))
            if words > 1 and self._is_heading(row) and not self._is_note(row):
                if self._options.rows is None:
                    self._set_aside(np.arange(row, len(self._kept)), "a second table")
                else:
                    self._other_headers.append(row)
                return

    def _check_other_headers(self) -> None:
        """Below other names or units, a column may hold something else."""
        is_data = self._kept & self._options.names(self._numbers)
        is_data[self._other_headers] = False
        for row in sorted(self._other_headers):
            if not is_data[row:].any() or self._is_note(row):
                continue
            number = self._numbers[row]
            above = f"{self._numbers[0]}-{number - 1}"
            problem = f"Row {number} has other headings than the table's"
            if self._options.rows is None:
                raise ValueError(f"{problem}. Name the rows to use, as in --rows {above}.")
            self.notes.append(
                f"{problem}, but --rows names rows below it. --header-row {number} reads them "
                "under their own."
            )
        self._set_aside(self._other_headers, "other headings")

    def _take_notes(self) -> None:
        sparse = self._filled.sum(axis=1) == 1
        rows = np.flatnonzero(sparse | np.strings.startswith(self._cells[:, 0], "# ")).tolist()
        if len(self._titles) > 1:
            notes = [row for row in rows if self._is_note(row) or self._is_rule(row)]
            self._set_aside(notes, "a note")

    def _take_broken_rows(self) -> None:
        """A field too many or too few shifts the values after it into the wrong columns."""
        width = len(self._titles)
        long = self._filled[:, width:].any(axis=1) & self._kept
        if long.sum() > self._kept.sum() / 2:
            row = self._top + long.argmax()
            raise ValueError(
                f"Line {self._grid.rows[row]} has {self._grid.fields[row]} fields, but the header "
                f"has {width}. Put quotes around values that contain the separator, or set "
                "--separator or --header-row."
            )
        self._set_aside(long, "more fields than the header")
        named = max(
            (position + 1 for position in range(width) if self._titles[position]), default=0
        )
        short = (self._grid.fields[self._top :] < (named or width)) & self._kept
        # Some programs omit the blanks at the end of a line. With spaces, any cell may be the gap.
        if self._grid.separator == " " or short.sum() < self._kept.sum() / 5:
            self._set_aside(short, "fewer fields than the header")


def _bare_unit(text: str) -> str:
    unit = tidy(text)
    unit = unit[1:-1] if unit[:1] + unit[-1:] in ("()", "[]") else unit
    return "" if unit == "-" else unit
