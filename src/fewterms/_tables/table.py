"""A file's cells, as a grid and as a table. Rows keep the numbers that the user sees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Ints
from fewterms._common.limits import MAX_CELLS, check_table_size
from fewterms._common.wording import column_letters, first_few

MAX_FILE_BYTES = 25 * MAX_CELLS
NOT_NAMED = "not named in --rows"
SECOND_TABLE = "a second table"
BROKEN = ("more fields than the header", "fewer fields than the header")

# Holds short strings in 16 bytes each, a quarter of what Python's own take.
TEXT = np.dtypes.StringDType()
Texts = NDArray[Any]
NumberedRow = tuple[int, Sequence[str]]

_CELLS_IN_A_BLOCK = 200_000


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle what a file leaves open. None means: work it out."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()
    rows: tuple[range, ...] | None = None
    keep_every_row: bool = False  # For predictions, which go back beside the user's own rows.

    def names(self, rows: Ints) -> Bools:
        """Which of these rows `rows` asks for."""
        named = np.full(len(rows), self.rows is None)
        for span in self.rows or ():
            named |= (rows >= span.start) & (rows < span.stop)
        return named

    def check_rows(self, rows: Ints) -> None:
        if not self.names(rows).any():
            raise ValueError(f"--rows names none of the rows of data, {rows[0]} to {rows[-1]}.")


@dataclass(frozen=True)
class RowsLeftOut:
    """Rows that were left out for the same reason."""

    reason: str
    rows: tuple[int, ...]


@dataclass(frozen=True)
class RawColumn:
    """One column's cells: text, or floats where the file gives the whole column that type."""

    name: str
    position: int
    cells: NDArray[Any]
    stored: Bools  # The cells that the file stores as numbers, which have no spelling.
    unit: str = ""
    unnamed: bool = False
    heading: str = ""  # One that it shares with its neighbours, as replicates do.

    def take(self, rows: Bools | Ints) -> "RawColumn":
        return replace(self, cells=self.cells[rows], stored=self.stored[rows])

    @property
    def spelled(self) -> Bools:
        return ~self.stored & (self.cells != "") if self.cells.dtype == TEXT else ~self.stored


@dataclass(frozen=True)
class Table:
    columns: dict[str, RawColumn]
    rows: Ints
    options: ReadOptions
    rows_left_out: tuple[RowsLeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    separator: str | None = None
    not_data: tuple[RowsLeftOut, ...] = ()  # Rows that only `keep_every_row` has kept.

    def take(self, rows: Bools) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def without(self, rows: Bools, reason: str) -> "Table":
        if not rows.any():
            return self
        leaving = RowsLeftOut(reason, tuple(self.rows[rows].tolist()))
        return replace(self.take(~rows), rows_left_out=(*self.rows_left_out, leaving))

    def with_note(self, rows: Bools, note: str) -> "Table":
        notes = [f"{name_rows(self.rows[rows])}: {note}"] if rows.any() else []
        return replace(self, notes=(*self.notes, *notes))

    def address(self, name: str, factor: float = 1.0) -> str:
        """Where a spreadsheet shows the first value of a column: B2, or with a factor B2*100."""
        cell = f"{column_letters(self.columns[name].position)}{self.rows[0]}"
        return cell if factor == 1 else f"{cell}*{factor:.15g}"


def name_rows(rows: Ints) -> str:
    """The start of a sentence, as in "Rows 3, 8"."""
    return f"Row{'s' * (len(rows) > 1)} {first_few(rows.tolist())}"


@dataclass
class Grid:
    cells: Texts  # Stripped, without the empty rows, and padded to one width.
    rows: Ints
    fields: Ints  # How many cells each row had before padding.
    empty_rows: Ints
    stored: Bools  # The cells that a workbook stores as numbers.
    separator: str | None = None
    hidden_rows: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def build_grid(numbered_rows: Iterable[NumberedRow], separator: str | None = None) -> Grid:
    """Collect rows in blocks, so that a table past the limits is refused on the way."""
    blocks: list[Texts] = []
    pending: list[Sequence[str]] = []
    rows: list[int] = []
    fields: list[int] = []
    empty: list[int] = []
    width = 0
    for number, row in numbered_rows:
        if not any(map(str.strip, row)):
            empty.append(number)
            check_table_size(len(empty), 1)
            continue
        rows.append(number)
        fields.append(len(row))
        pending.append(row)
        width = max(width, len(row))
        if len(pending) * width >= _CELLS_IN_A_BLOCK:
            check_table_size(len(rows), width)
            blocks.append(_block(pending, width))
            pending = []
    if not rows:
        raise ValueError("The table is empty.")
    check_table_size(len(rows), width)
    blocks.append(_block(pending, width))
    cells, height = np.zeros((len(rows), width), dtype=TEXT), len(rows)
    while blocks:  # Emptied as it goes, so that a large table is never held twice.
        block = blocks.pop()
        cells[height - len(block) : height, : block.shape[1]] = block
        height -= len(block)
    gaps, stored = np.array(empty, np.int64), np.zeros(cells.shape, np.bool_)
    return Grid(cells, np.array(rows), np.array(fields), gaps, stored, separator)


def _block(rows: list[Sequence[str]], width: int) -> Texts:
    full = [[*row, *[""] * (width - len(row))] for row in rows]
    return np.strings.strip(np.array(full, dtype=TEXT).reshape(len(rows), width))
