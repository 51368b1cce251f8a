"""Parquet files, whose columns come with names and types."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fewterms._common.limits import check_table_size
from fewterms._tables.grid import TEXT, stripped
from fewterms._tables.layout import distinct_names
from fewterms._tables.table import MAX_FILE_BYTES, RawColumn, ReadOptions, Table


def read_parquet(data: bytes, options: ReadOptions) -> Table:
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
        series = [column.to_pandas() for column in stored.columns]
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged: {error}") from None
    if not stored.num_rows:
        raise ValueError("The table has no rows.")
    _check_unpacked_size(sum(map(_shared_text_size, series)))
    names = distinct_names(stored.column_names)
    padded: set[str] = set()
    columns = {
        name: _column(name, position, values, padded)
        for position, (name, values) in enumerate(zip(names, series, strict=True))
    }
    return Table(columns, np.arange(1, stored.num_rows + 1), options, padded=frozenset(padded))


def _shared_text_size(values: pd.Series) -> int:
    if values.dtype != "category":
        return 0
    return sum(len(str(text)) * count for text, count in values.value_counts().items())


def _check_unpacked_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"The file unpacks to {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")


def _column(name: str, position: int, values: pd.Series, padded: set[str]) -> RawColumn:
    unit = ""
    if values.dtype.kind == "m":
        values, unit = values.dt.total_seconds(), "s"
    elif values.dtype.kind == "O" and infer_dtype(values.dropna()[:1].tolist()) == "decimal":
        values = values.astype(object).astype(np.float64)
    if values.dtype.kind in "fiu":
        cells = values.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        texts = values.astype(object).where(values.notna(), "")
        cells = stripped(np.array(list(map(str, texts)), dtype=TEXT), padded)
    return RawColumn(name, position, cells, unit=unit, unnamed=name.startswith("__index_level_"))
