"""Any library's data frame as a plain pandas one, and a masked array with blanks for its mask."""

from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from fewterms._common.limits import check_table_size

_WIDE = (nw.Int128, nw.UInt128)


def plain_table(X: Any, only: Collection[str] | None = None) -> Any:
    """A frame with its names, labels and categories kept; anything else as it is, but unmasked.

    Columns that are not among `only` may be left out.
    """
    if isinstance(X, pd.DataFrame):
        return _without_arrow(X)
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_array__"):  # A RecordBatch.
        import pyarrow

        X = pyarrow.table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        series = nw.from_native(X, series_only=True, pass_through=True)
        if isinstance(series, nw.Series) and series.dtype in _WIDE:
            return np.array(series.to_list())
        return unmasked(X)
    names = [name for name in frame.columns if only is None or name in only]
    check_table_size(len(frame), len(names))
    columns = {name: _values(frame.get_column(name)) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def ordered_categories(y: Any) -> list[Any]:
    """The categories of an ordered Categorical or an Enum, from the lowest; otherwise nothing."""
    if isinstance(y, pd.Categorical):
        y = pd.Series(y)
    series = nw.from_native(y, series_only=True, pass_through=True)
    is_ordered = isinstance(series, nw.Series) and nw.is_ordered_categorical(series)
    return series.cat.get_categories().to_list() if is_ordered else []


def unmasked(values: Any) -> Any:
    """NaN in place of a masked value, whose hidden number means nothing."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    kind = np.float64 if values.dtype.kind in "fiub" else object
    return np.ma.filled(values.astype(kind), np.nan)


def _without_arrow(frame: pd.DataFrame) -> pd.DataFrame:
    backed = [at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    if backed:
        import pyarrow

        frame = frame.copy(deep=False)
        for at in backed:
            column = pyarrow.table({"values": frame.iloc[:, at].array})["values"]
            frame.isetitem(at, _values(nw.from_native(column, series_only=True)))
    return frame


def _values(column: "nw.Series[Any]") -> Any:
    if column.dtype.is_integer() and (column.null_count() or column.dtype in _WIDE):
        return pd.array(column.to_list())  # As doubles, long identifiers would merge.
    if column.dtype.is_integer() or column.dtype.is_float():
        return column.to_numpy()
    if column.dtype == nw.Boolean and not column.null_count():
        return column.to_numpy()
    values = np.fromiter(column.to_list(), dtype=object, count=len(column))
    if column.dtype == nw.Categorical and column.implementation.is_polars():
        return pd.Categorical(values)  # These have no order of their own, so they are sorted.
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(values, categories=column.cat.get_categories().to_list())
    return values
