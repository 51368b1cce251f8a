"""Excel workbooks: which sheet, and its cells as text.

A workbook is measured before it is loaded. The library holds a sheet as one rectangle and copies a
shared text into every cell that uses it, so a file of a few kilobytes can ask for terabytes.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import partial
from itertools import islice
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fewterms._common.limits import check_table_size
from fewterms._common.wording import column_letters, first_few
from fewterms._tables.layout import HEADER_SEARCH_ROWS
from fewterms._tables.names import find_name, fold
from fewterms._tables.spelling import UNCALCULATED
from fewterms._tables.table import Grid, NumberedRow, build_grid

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_EXPANSION = 200  # Real workbooks unpack to between 3 and 30 times their size.
_ALWAYS_ALLOWED_BYTES = 50_000_000
_ALWAYS_ALLOWED_AREA = 20_000_000

_PROMISED_COUNT = re.compile(rb"""\suniqueCount\s*=\s*["'][^"']*["']""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](?:1|true)""")
_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_DAMAGE = (zipfile.BadZipFile, zlib.error, SyntaxError, EOFError, RuntimeError, LookupError)


@dataclass
class SheetState:
    """What the workbook reader does not tell about a sheet. Rows and columns count from 1."""

    hidden_rows: list[int] = field(default_factory=list)
    uncalculated: dict[int, list[int]] = field(default_factory=dict)  # By row, the columns.


def read_workbook(data: bytes, sheet_name: str | None, expected: Collection[str]) -> Grid:
    """Read the named sheet, or else the first that has the `expected` column names."""
    try:
        checked, states = _checked_workbook(data)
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
        for row in sheet.iter_rows(preserve_errors=True):
            yield [*margin, *row]


def _year(value: object) -> int:
    return value.year if isinstance(value, date) else 0


def _elapsed(value: object) -> timedelta:
    moment = datetime.fromisoformat(str(value))
    # Spreadsheets count a 29 February in 1900.
    return moment - datetime(1899, 12, 31 if moment.month < 3 else 30)


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".")
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
    return str(value).upper() if isinstance(value, bool) else str(value)


def _grid(sheet: CalamineSheet, states: dict[str, SheetState]) -> Grid:
    state = states.get(sheet.name, SheetState())
    # Past 24 hours, a time in the format h:mm comes as a date in the calendar's first year.
    dated = {at for row in _rows(sheet) for at, value in enumerate(row) if _year(value) > 1900}
    stored_as_number: list[bytes] = []

    def numbered_rows() -> Iterator[NumberedRow]:
        for number, row in enumerate(_rows(sheet), start=1):
            for column in state.uncalculated.get(number, ()):
                if column <= len(row):
                    row[column - 1] = UNCALCULATED
            stored_as_number.append(bytes(isinstance(value, float) for value in row))
            cells = (_elapsed(v) if _year(v) and at not in dated else v for at, v in enumerate(row))
            yield number, list(map(_text, cells))

    grid = build_grid(numbered_rows())
    grid.hidden_rows = state.hidden_rows
    flags = np.frombuffer(b"".join(stored_as_number), dtype=np.bool_)
    grid.stored = flags.reshape(-1, grid.cells.shape[1])[grid.rows - 1]
    # A cell that is merged downward holds for each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        first, stop = np.searchsorted(grid.rows, [top + 1, bottom + 2])
        if first < stop and grid.rows[first] == top + 1 and column < grid.cells.shape[1]:
            for array in (grid.cells, grid.stored):
                array[first:stop, column] = array[first, column]
    return grid


def _checked_workbook(data: bytes) -> tuple[bytes, dict[str, SheetState]]:
    """A copy of the workbook that is safe to load, and the state of its sheets."""
    allowance = min(MAX_UNPACKED_BYTES, max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * len(data)))
    with _reporting_damage(ValueError):
        archive = zipfile.ZipFile(io.BytesIO(data))
    entries = _xml_entries(archive)
    _check_unpacked_size(sum(entry.file_size for entry in entries.values()), allowance)
    with _reporting_damage(ValueError):
        # Reading stops at the declared size, so an entry that understates it does no harm.
        parts = {name: archive.open(entry).read(entry.file_size) for name, entry in entries.items()}
    shared = next((parts[name] for name in parts if name.endswith("sharedstrings.xml")), b"")
    text_sizes = [len(text) for text in _SHARED_TEXT.split(shared)[1:]]
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as checked, _reporting_damage():
        titles, states = _sheet_titles(parts), {}
        is_stale = _ASKS_FOR_CALCULATION.search(parts["xl/workbook.xml"]) is not None
        for name, part in parts.items():
            if b"sheetData" in part:
                states[titles.get(name, "")] = _survey(part, text_sizes, allowance, is_stale)
            checked.writestr(name, _PROMISED_COUNT.sub(b"", part))
    return copy.getvalue(), states


def _sheet_titles(parts: dict[str, bytes]) -> dict[str, str]:
    """The name that the user sees, for each file of the archive that holds a sheet."""
    links = ElementTree.fromstring(parts["xl/_rels/workbook.xml.rels"])
    paths = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
    return {
        posixpath.normpath(paths[link]).lstrip("/").lower(): sheet.attrib["name"]
        for sheet in ElementTree.fromstring(parts["xl/workbook.xml"]).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and link in paths
    }


@contextmanager
def _reporting_damage(*further_signs: type[Exception]) -> Iterator[None]:
    signs: tuple[type[Exception], ...] = (*_DAMAGE, *further_signs)
    try:
        yield
    except signs as error:
        raise ValueError(f"The workbook is damaged: {error}.") from None


def _xml_entries(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    entries = {
        entry.filename.replace("\\", "/").lower(): entry
        for entry in archive.infolist()
        if entry.filename.lower().endswith((".xml", ".rels"))
    }
    if "xl/workbook.xml" not in entries:
        raise ValueError("The file is an archive, but not a workbook. Save it as xlsx or CSV.")
    return entries


def _check_unpacked_size(size: int, allowance: int) -> None:
    if size > allowance:
        raise ValueError(
            f"The workbook unpacks to {size / 1e6:,.0f} MB; the limit for a file of its size is "
            f"{allowance / 1e6:,.0f} MB. Save the sheet as CSV."
        )


def _survey(sheet: bytes, text_sizes: list[int], allowance: int, is_stale: bool) -> SheetState:
    """Check the rectangle around a sheet's values, and the shared text that they refer to."""
    state, formulas = SheetState(), {}  # The value that was saved with each formula.
    row = column = height = width = values = text_bytes = 0
    for event, element in ElementTree.iterparse(io.BytesIO(sheet), ("start", "end")):
        tag, address = element.tag.rpartition("}")[2], element.get("r")
        if (event, tag) == ("start", "row"):
            row, column = _position(f"A{address or row + 1}")[0], 0
            state.hidden_rows += [row] * (element.get("hidden") in ("1", "true"))
        elif (event, tag) == ("end", "c"):
            row, column = _position(address) if address else (row, column + 1)
            parts = {part.tag.rpartition("}")[2]: "".join(part.itertext()) for part in element}
            value, kind = parts.get("v", parts.get("is")), element.get("t")
            if value is not None:
                values, height, width = values + 1, max(height, row), max(width, column)
                if kind == "s" and value.strip().isdecimal():
                    text_bytes += text_sizes[int(value.strip()[:10])]
            if "f" in parts:
                formulas[row, column] = (value or "").strip() or ("" if kind == "str" else None)
        if event == "end" and tag in ("row", "c"):
            element.clear()
    if height * width > max(_ALWAYS_ALLOWED_AREA, 100 * values):
        raise ValueError(
            f"A sheet has only {values:,} values, but reaches as far as "
            f"{column_letters(width - 1)}{height}. Delete the stray cells there."
        )
    check_table_size(height, width)
    _check_unpacked_size(text_bytes, allowance)
    # Programs that cannot calculate save no value, or save 0 and ask for a calculation.
    calculated = {column for (_, column), value in formulas.items() if value not in (None, "0")}
    for (row, column), value in formulas.items():
        if value is None or (is_stale and column not in calculated):
            state.uncalculated.setdefault(row, []).append(column)
    return state


def _position(address: str) -> tuple[int, int]:
    """The row and column of an address such as C7, both counted from 1."""
    match = _ADDRESS.fullmatch(address.upper())
    if not match or not int(match[2]):
        raise LookupError(f"{address[:20]!r} is not a cell's address")
    column = 0
    for letter in match[1]:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column
