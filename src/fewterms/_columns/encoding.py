"""Any library's table as numbers: text, categories and booleans become indicator columns."""

import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.limits import check_group_sizes, check_table_size

_WIDE = (nw.Int128, nw.UInt128)

NEW_GROUP = "(new group)"  # The reference of a column of groups, which no training row has.

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_BOOLEAN_LEVELS = ("False", "True")
_TRUTHS = {"true": 1, "false": 0}
_ANSWERS = _TRUTHS | {"t": 1, "f": 0, "yes": 1, "no": 0, "y": 1, "n": 0}
_ALWAYS_ALLOWED_LEVELS = 20
_FARTHEST_DAY = 1e6
_CHUNK_CELLS = 2**21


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


@dataclass(frozen=True)
class Column:
    """One column of the user's table. A numeric one has no levels; `levels[0]` is the reference."""

    name: str
    levels: tuple[str, ...] = ()
    origin: str = ""  # Of a column of dates, which is read as the days since then. In ISO 8601.
    has_reference: bool = True  # Whether a new label is taken as the first level.

    def date_of(self, days: float) -> str:
        """To the minute, and without the time at midnight."""
        if not abs(days) < _FARTHEST_DAY:
            return "no date"
        date = np.datetime64(self.origin, "m") + np.timedelta64(round(days * 1440), "m")
        return str(date).replace("T", " ").removesuffix(" 00:00")

    @cached_property
    def indicated_levels(self) -> tuple[str, ...]:
        """All but the reference. A lone level is kept, so that every column has an encoding."""
        return self.levels[1:] or self.levels

    @property
    def seen_levels(self) -> tuple[str, ...]:
        return self.levels[1:] if self.levels[:1] == (NEW_GROUP,) else self.levels

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.indicated_levels) or (self.name,)

    @cached_property
    def level_values(self) -> dict[str, float] | None:
        """What a program that guesses types makes of the levels: 1 of `01`, and true of `yes`.

        None if it would merge two of them, as `01` and `1`, which only text then tells apart.
        """
        words = {level: level.strip().lower() for level in self.seen_levels}
        truths = _ANSWERS if _ANSWERS.keys() >= set(words.values()) else _TRUTHS
        values = {
            level: value
            for level, word in words.items()
            if (value := truths.get(word, _as_number(word))) is not None
        }
        if len(set(values.values())) < len(values):
            return None
        # A double merges longer numbers, and few programs read 1_1 as 11.
        return {k: float(v) for k, v in values.items() if abs(v) < 2**53 and "_" not in k}

    def level_of(self, label: str) -> str | None:
        """The level that a label stands for, though it was padded or retyped on the way."""
        for text in (label, label.strip()):
            if text in self.levels:
                return text
        value = _TRUTHS.get(label.lower(), _as_number(label))
        return next((k for k, v in (self.level_values or {}).items() if v == value), None)


@dataclass(frozen=True)
class Encoding:
    """How the columns of the user's table map to the columns of a float matrix."""

    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the matrix's columns."""
        return tuple(name for column in self.columns for name in column.encoded_names)

    @cached_property
    def sources(self) -> Ints:
        """For each column of the matrix, the position of the table's column that it encodes."""
        widths = [len(column.encoded_names) for column in self.columns]
        return np.repeat(np.arange(len(widths), dtype=np.int64), widths)

    def encode(self, frame: pd.DataFrame, needed: Bools | None = None) -> Floats:
        """The matrix of a frame, by position. Columns that are not `needed` are left at zero."""
        sources = self.sources
        check_table_size(len(frame), len(sources))
        matrix = np.zeros((len(frame), len(sources)))
        starts = np.searchsorted(sources, np.arange(len(self.columns) + 1))
        wanted = np.bincount(sources, needed) > 0
        ready = _has_number_type(frame) & [not column.levels for column in self.columns]
        # Taken many at a time, since pandas is slow to hand out single columns.
        positions, step = np.flatnonzero(wanted & ready), 1 + _CHUNK_CELLS // max(len(frame), 1)
        for chunk in np.split(positions, range(step, len(positions), step)):
            matrix[:, starts[chunk]] = frame.iloc[:, chunk].to_numpy(np.float64, na_value=np.nan)
        for position in np.flatnonzero(wanted & ~ready):
            column, block = self.columns[position], slice(starts[position], starts[position + 1])
            read = _indicators if column.levels else _numbers
            matrix[:, block] = read(column, frame.iloc[:, position])
        return matrix


def learn_encoding(frame: pd.DataFrame, names: list[str], groups: Collection[str] = ()) -> Encoding:
    """In the columns of `groups`, numbers are labels too, and every label has an indicator."""
    columns = [Column(name) for name in names]
    for position in np.flatnonzero(~_has_number_type(frame) | [name in groups for name in names]):
        name = names[position]
        values = frame.iloc[:, position]
        if (
            name not in groups
            and infer_dtype(values, skipna=True) in _DATES
            and values.notna().any()
        ):
            columns[position] = Column(name, origin=_dates(values).min().normalize().isoformat())
        else:
            columns[position] = Column(name, (_groups if name in groups else _levels)(name, values))
    encoding = Encoding(tuple(columns))
    name, count = Counter(encoding.names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"More than one column is named {name!r}. Rename one of them.")
    return encoding


def _as_number(text: str) -> float | None:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text.replace("d", "e"))  # R reads 1d2 as 100.
    return None


def _has_number_type(frame: pd.DataFrame) -> Bools:
    return np.array([dtype.kind in "fiu" for dtype in frame.dtypes], dtype=bool)


def _levels(name: str, values: pd.Series) -> tuple[str, ...]:
    kind = infer_dtype(values, skipna=True)
    if kind in _NUMBERS:
        return ()
    if kind == "boolean":
        return _BOOLEAN_LEVELS
    if kind == "categorical":
        levels = list(values.cat.remove_unused_categories().cat.categories.array)
    elif kind == "string":
        counts = values.value_counts().sort_index()
        # A rare reference would widen every other level's interval. Of two levels neither is
        # better, and sorted order puts "no" before "yes".
        if len(counts) > 2:
            reference = counts.idxmax()
            counts = pd.concat([counts.loc[[reference]], counts.drop(reference)])
        levels = list(counts.index)
    else:
        raise ValueError(
            f"Column {name!r} holds {kind} values. Convert it to numbers or to text, or drop it."
        )
    if len(levels) > max(_ALWAYS_ALLOWED_LEVELS, len(values) // 2):
        raise ValueError(
            f"Column {name!r} has {len(levels):,} different labels in {len(values):,} rows, like "
            "an identifier or numbers stored as text. Convert it to numbers, or drop it."
        )
    return tuple(label_text(level) for level in levels)


def _groups(name: str, values: pd.Series) -> tuple[str, ...]:
    found = pd.factorize(values, sort=True)[1]
    check_group_sizes(len(values), len(found))
    labels = list(dict.fromkeys(map(label_text, found.array)))
    if all(label.isdecimal() for label in labels):
        labels.sort(key=len)  # As text, 10 would come before 2.
    if len(labels) < 2 or NEW_GROUP in labels:
        raise ValueError(f"Column {name!r} needs two or more groups, none named {NEW_GROUP!r}.")
    return NEW_GROUP, *labels


def label_text(value: Any) -> str:
    """A level's text. A blank elsewhere turns a column's 2 into 2.0, which is still level 2."""
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value)) if is_whole else str(value)


def _dates(values: pd.Series) -> pd.Series:
    """In UTC, if they have a time zone."""
    return pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce").dt.tz_localize(None)


def _numbers(column: Column, values: pd.Series) -> Floats:
    """A column of dates also takes numbers, as days."""
    if column.origin and infer_dtype(values, skipna=True) not in _NUMBERS:
        numbers = (_dates(values) - pd.Timestamp(column.origin)) / pd.Timedelta(days=1)
    else:
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
    unread = np.flatnonzero(numbers.isna().to_numpy() & values.notna().to_numpy())
    if len(unread):
        kind = "dates" if column.origin else "numbers"
        raise ValueError(
            f"Column {column.name!r} must hold {kind}, but row {unread[0]} holds "
            f"{values.iloc[unread[0]]!r}."
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)[:, None]


def withheld_levels(count: int) -> tuple[str, ...]:
    """They stand for the labels of a column that no saved formula reads."""
    return tuple(f"#{k}" for k in range(count))


def _indicators(column: Column, values: pd.Series) -> Floats:
    codes, found = pd.factorize(values)
    labels = [column.level_of(label) or label for label in map(label_text, found.array)]
    unseen = sorted(set(labels) - set(column.levels))
    if unseen and column.levels != withheld_levels(len(column.levels)):
        is_of_groups = column.levels[0] == NEW_GROUP
        as_what = f"are treated as the reference level, {column.levels[0]!r}"
        warnings.warn(
            f"Column {column.name!r} has levels that were not seen in training, such as "
            f"{unseen[0]!r}. They {'get the mean of the groups' if is_of_groups else as_what}.",
            stacklevel=5,
        )
    # One row for each label, and a last one that the code of a missing value, -1, picks.
    rows = np.full((len(labels) + 1, len(column.indicated_levels)), np.nan)
    rows[:-1] = np.array(labels, dtype=object)[:, None] == np.array(column.indicated_levels, object)
    return rows[codes]
