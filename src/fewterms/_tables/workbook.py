"""Excel workbooks: which sheet, and its cells as text.

A workbook is measured before it is loaded. The library holds a sheet as one rectangle and copies a
shared text into every cell that uses it, so a file of a few kilobytes can ask for terabytes.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import partial
from itertools import islice
from xml.parsers import expat

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fewterms._common.addresses import column_letters
from fewterms._common.limits import check_table_size
from fewterms._common.wording import first_few
from fewterms._tables.layout import HEADER_SEARCH_ROWS
from fewterms._tables.names import find_name, fold
from fewterms._tables.spelling import UNCALCULATED
from fewterms._tables.table import Grid, NumberedRow, build_grid

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_EXPANSION = 200  # Real workbooks unpack to between 3 and 30 times their size.
_ALWAYS_ALLOWED_BYTES = 50_000_000
_ALWAYS_ALLOWED_AREA = 20_000_000

_ERROR_TYPE = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?\bt=["'])e(?=["'])""")
_PROMISED_COUNT = re.compile(rb"""\suniqueCount\s*=\s*["'][^"']*["']""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](?:1|true)""")
_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError, LookupError)


@dataclass
class SheetState:
    """What the workbook reader does not tell about a sheet. Rows and columns count from 1."""

    hidden_rows: list[int] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)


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
        for row in sheet.iter_rows():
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
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".")
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
    return str(value).upper() if isinstance(value, bool) else str(value)


def _grid(sheet: CalamineSheet, states: dict[str, SheetState]) -> Grid:
    state = states.get(sheet.name, SheetState())
    # Past 24 hours, a time in the format h:mm comes as a date in the calendar's first year.
    dated = {at for row in _rows(sheet) for at, value in enumerate(row) if _year(value) > 1900}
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
            cells = (_elapsed(v) if _year(v) and at not in dated else v for at, v in enumerate(row))
            yield number, list(map(_text, cells))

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


def _checked_workbook(data: bytes) -> tuple[bytes, dict[str, SheetState]]:
    """A copy of the workbook that is safe to load and whose error cells are text; and its sheets.

    The reader would return a cell such as `#DIV/0!` as a blank, with no trace of it.
    """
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
                survey = _SheetSurvey(text_sizes)
                survey.check(part, allowance)
                states[titles.get(name, "")] = survey.state(is_stale=is_stale)
            checked.writestr(name, _PROMISED_COUNT.sub(b"", _ERROR_TYPE.sub(rb"\1str", part)))
    return copy.getvalue(), states


def _sheet_titles(parts: dict[str, bytes]) -> dict[str, str]:
    """The name that the user sees, for each file of the archive that holds a sheet."""
    links = _elements(parts["xl/_rels/workbook.xml.rels"], "Relationship")
    paths = {link["Id"]: posixpath.join("/xl", link["Target"]) for link in links}
    return {
        posixpath.normpath(paths[sheet["id"]]).lstrip("/").lower(): sheet["name"]
        for sheet in _elements(parts["xl/workbook.xml"], "sheet")
        if sheet.get("id") in paths
    }


def _elements(part: bytes, wanted: str) -> list[dict[str, str]]:
    """The attributes of each element of one kind, without their namespaces."""
    found = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == wanted:
            found.append({key.rpartition(":")[2]: value for key, value in attributes.items()})

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(part, True)
    return found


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


class _SheetSurvey:
    """Measures the rectangle around a sheet's values, and the shared text that they refer to."""

    def __init__(self, text_sizes: list[int]) -> None:
        self._text_sizes = text_sizes
        self._row = self._column = self._height = self._width = 0
        self._values = self._text_bytes = 0
        self._type = self._tag = ""
        self._hidden_rows: list[int] = []
        self._formulas: dict[tuple[int, int], str | None] = {}  # The value saved with each.

    def state(self, *, is_stale: bool) -> SheetState:
        """Programs that cannot calculate save no value, or save 0 and ask for a calculation."""
        calculated = {at[1] for at, value in self._formulas.items() if value not in (None, "0")}
        uncalculated = [
            at
            for at, value in self._formulas.items()
            if value is None or (is_stale and at[1] not in calculated)
        ]
        return SheetState(self._hidden_rows, uncalculated)

    def check(self, sheet: bytes, allowance: int) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._characters
        parser.Parse(sheet, True)
        if self._height * self._width > max(_ALWAYS_ALLOWED_AREA, 100 * self._values):
            raise ValueError(
                f"A sheet has only {self._values:,} values, but reaches as far as "
                f"{column_letters(self._width - 1)}{self._height}. Delete the stray cells there."
            )
        check_table_size(self._height, self._width)
        _check_unpacked_size(self._text_bytes, allowance)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = self._tag = tag.rpartition(":")[2]
        if tag == "row":
            self._row, self._column = _position(f"A{attributes.get('r', self._row + 1)}")[0], 0
            if attributes.get("hidden") in ("1", "true"):
                self._hidden_rows.append(self._row)
        elif tag == "f":
            self._formulas[self._row, self._column] = "" if self._type == "str" else None
        elif tag == "c":
            self._type = attributes.get("t", "")
            self._column += 1
            if "r" in attributes:
                self._row, self._column = _position(attributes["r"])
        elif tag in ("v", "is"):
            self._values += 1
            self._height = max(self._height, self._row)
            self._width = max(self._width, self._column)

    def _characters(self, text: str) -> None:
        if self._type == "s" and text.isdecimal():
            self._text_bytes += self._text_sizes[int(text[:10])]
        if self._tag in ("v", "t") and text.strip() and (self._row, self._column) in self._formulas:
            self._formulas[self._row, self._column] = text.strip()


def _position(address: str) -> tuple[int, int]:
    """The row and column of an address such as C7, both counted from 1."""
    match = _ADDRESS.fullmatch(address.upper())
    if not match or not int(match[2]):
        raise LookupError(f"{address[:20]!r} is not a cell's address")
    column = 0
    for letter in match[1]:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column
