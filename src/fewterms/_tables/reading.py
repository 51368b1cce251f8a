"""From a file or standard input to a table. The format is told by content, not by name."""

import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fewterms._common.limits import check_table_size
from fewterms._tables.delimited import decode, read_delimited
from fewterms._tables.layout import distinct_names, find_table
from fewterms._tables.summaries import without_summaries
from fewterms._tables.table import (
    MAX_FILE_BYTES,
    NOT_NAMED,
    TEXT,
    RawColumn,
    ReadOptions,
    Table,
)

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
        table = _read_parquet(data, options)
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


def _read_parquet(data: bytes, options: ReadOptions) -> Table:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise ValueError("Parquet needs an extra: pip install 'fewterms[parquet]'.") from None
    try:
        shape = pq.read_metadata(pa.BufferReader(data))
        check_table_size(shape.num_rows, shape.num_columns)
        packed = sum(shape.row_group(n).total_byte_size for n in range(shape.num_row_groups))
        _check_unpacked_size(packed)
        # A text that many rows share is held once, until it has been measured.
        paths = [shape.schema.column(n).path for n in range(shape.num_columns)]
        stored = pq.ParquetFile(pa.BufferReader(data), read_dictionary=paths).read()
        series = [column.to_pandas(integer_object_nulls=True) for column in stored.columns]
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged: {error}") from None
    if not stored.num_rows:
        raise ValueError("The table has no rows.")
    _check_unpacked_size(sum(map(_shared_text_size, series)))
    names = distinct_names(stored.column_names)
    columns = {name: _column(name, at, series[at]) for at, name in enumerate(names)}
    return Table(columns, np.arange(1, stored.num_rows + 1), options)


def _shared_text_size(values: pd.Series) -> int:
    if values.dtype != "category":
        return 0
    return sum(len(str(text)) * count for text, count in values.value_counts().items())


def _check_unpacked_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"The file unpacks to {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")


def _column(name: str, position: int, values: pd.Series) -> RawColumn:
    """A number that a double may not hold keeps its digits, as it may be a label."""
    unit, stored = "", np.ones(len(values), np.bool_)
    if values.dtype.kind == "m":
        values, unit = values.dt.total_seconds(), "s"
    if values.dtype.kind in "iu" and values.between(-(2**53), 2**53).all():
        values = values.astype(np.float64)
    if values.dtype.kind == "f":
        cells = values.to_numpy()
    else:
        texts = values.astype(object).where(values.notna(), "")
        cells = np.strings.strip(np.array(list(map(str, texts)), dtype=TEXT))
        kind = infer_dtype(values.dropna()[:1].tolist())
        stored = (cells != "") & (kind in ("integer", "decimal"))
    return RawColumn(name, position, cells, stored, unit, name.startswith("__index_level_"))
