"""A table as it was read. Rows keep the numbers that the user sees: lines, or a sheet's rows."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fewterms._addresses import column_letters
from fewterms._arrays import Bools, Ints
from fewterms._limits import MAX_CELLS
from fewterms._wording import first_few as first_few

MAX_FILE_BYTES = 25 * MAX_CELLS


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle what a file leaves open. None means: work it out."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()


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
    stored_as_number: Bools | None = None  # In a workbook, the cells that have no spelling.
    unit: str = ""
    unnamed: bool = False


@dataclass(frozen=True)
class Table:
    columns: dict[str, RawColumn]
    rows: Ints
    options: ReadOptions
    rows_left_out: tuple[RowsLeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    separator: str | None = None

    def address(self, name: str) -> str:
        """Where a spreadsheet shows the first value of a column."""
        return f"{column_letters(self.columns[name].position)}{self.rows[0]}"
