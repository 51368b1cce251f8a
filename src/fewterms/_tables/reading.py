"""From a file or standard input to a table. The format is told by content, not by name."""

import sys
from collections.abc import Collection
from pathlib import Path

from fewterms._tables.delimited import decode, read_delimited
from fewterms._tables.layout import find_table
from fewterms._tables.summaries import without_summaries
from fewterms._tables.table import MAX_FILE_BYTES, NOT_NAMED, ReadOptions, Table

STANDARD_INPUT = "-"

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook. Save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"%PDF": "a PDF, not a table",
}


def read_table(source: str, options: ReadOptions, expected: Collection[str] = ()) -> Table:
    """Read a table. The `expected` column names help to find its sheet and its header."""
    return without_summaries(_read_format(source, options, expected))


def _read_format(source: str, options: ReadOptions, expected: Collection[str]) -> Table:
    data = _read_bytes(source)
    if not data:
        raise ValueError("The table is empty.")
    for signature, description in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ValueError(f"The file is {description}.")
    if data.startswith(b"PK\x03\x04"):
        from fewterms._tables.workbook import read_workbook

        return find_table(read_workbook(data, options.sheet, expected), options, expected)
    if options.sheet is not None:
        raise ValueError("--sheet is for workbooks, and this file is not one.")
    if data.startswith(b"PAR1\x15"):
        from fewterms._tables.parquet import read_parquet

        table = read_parquet(data, options)
        options.check_rows(table.rows)
        return table.without(~options.names(table.rows), NOT_NAMED)
    text, notes = decode(data, options.encoding)
    del data
    for name in expected if notes else ():
        foreign = [letter for letter in name + name.swapcase() if not letter.isascii()]
        if len(foreign) > len(name) and not any(letter in text for letter in foreign):
            raise ValueError(f"There is no column {name!r}. {notes[0]}")
    grid = read_delimited(text, options.separator, expected)
    grid.notes += notes
    return find_table(grid, options, expected)


def _read_bytes(source: str) -> bytes:
    if source == STANDARD_INPUT:
        return sys.stdin.buffer.read()
    size = Path(source).stat().st_size
    if size > MAX_FILE_BYTES:
        raise ValueError(f"The file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    return Path(source).read_bytes()
