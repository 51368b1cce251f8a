"""Excel workbooks: which sheet, and its cells as text."""

import io
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import partial
from itertools import islice

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fewterms._common.wording import first_few
from fewterms._tables.grid import Grid, NumberedRow, build_grid
from fewterms._tables.layout import HEADER_SEARCH_ROWS
from fewterms._tables.names import find_name, fold
from fewterms._tables.spelling import UNCALCULATED
from fewterms._tables.unpacking import SheetState, checked_workbook


def read_workbook(data: bytes, sheet_name: str | None, expected: Collection[str]) -> Grid:
    """Read the named sheet, or else the first that has the `expected` column names."""
    try:
        checked, states = checked_workbook(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(checked))
        load = partial(book.get_sheet_by_name, load_merged_cells=True)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if sheet_name is not None:
            names = [sheet.name for sheet in sheets]
            return _grid(load(_named_sheet(sheet_name, names)), states)
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if not visible:
            raise ValueError("The workbook has no visible sheet. Name one with --sheet.")
        sheet = max(map(load, visible), key=lambda s: _promise(s, expected))
        grid = _grid(sheet, states)
    except CalamineError as error:
        raise ValueError(f"The workbook is damaged: {error}.") from None
    if others := [repr(name) for name in visible if name != sheet.name]:
        grid.notes.append(
            f"Read the sheet {sheet.name!r}, not {first_few(others)}; --sheet chooses another."
        )
    return grid


def _named_sheet(wanted: str, names: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(names, start=1)}
    if wanted in names:
        return wanted
    return numbered.get(wanted) or find_name(wanted, names, "sheet")


def _promise(sheet: CalamineSheet, expected: Collection[str]) -> tuple[int, int]:
    """How many expected names stand above numbers; failing that, how many numbers there are."""
    wanted = set(map(fold, expected))
    rows = list(islice(_rows(sheet), HEADER_SEARCH_ROWS))
    numbers = sum(isinstance(value, float) for row in rows for value in row)
    found = max((len(wanted & {fold(_text(value)) for value in row}) for row in rows), default=0)
    return (found, min(numbers, 10)) if found else (0, numbers)


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """The rows from the first on, each starting at column A."""
    if sheet.start is not None:
        margin: list[object] = [""] * sheet.start[1]
        for row in sheet.iter_rows():
            yield [*margin, *row]


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".")
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
    return str(value).upper() if isinstance(value, bool) else str(value)


def _grid(sheet: CalamineSheet, states: dict[str, SheetState]) -> Grid:
    state = states.get(sheet.name, SheetState())
    uncalculated = defaultdict(list)
    for number, column in state.uncalculated:
        uncalculated[number].append(column)
    stored_as_number: list[bytes] = []

    def numbered_rows() -> Iterator[NumberedRow]:
        for number, row in enumerate(_rows(sheet), start=1):
            for column in uncalculated.get(number, ()):
                if column <= len(row):
                    row[column - 1] = UNCALCULATED
            stored_as_number.append(bytes(isinstance(value, float) for value in row))
            yield number, [_text(value) for value in row]

    grid = build_grid(numbered_rows())
    grid.hidden_rows = state.hidden_rows
    flags = np.frombuffer(b"".join(stored_as_number), dtype=np.bool_)
    grid.stored_as_number = flags.reshape(-1, grid.cells.shape[1])[grid.rows - 1]
    # A cell that is merged downward holds for each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        first, stop = np.searchsorted(grid.rows, [top + 1, bottom + 2])
        if first < stop and grid.rows[first] == top + 1 and column < grid.cells.shape[1]:
            for array in (grid.cells, grid.stored_as_number):
                array[first:stop, column] = array[first, column]
    return grid
