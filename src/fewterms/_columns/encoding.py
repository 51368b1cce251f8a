"""The columns of a table as numbers: text, categories and booleans become indicator columns."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.limits import check_group_sizes, check_table_size

NEW_GROUP = "(new group)"  # The reference of a column of groups, which no training row has.

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_BOOLEAN_LEVELS = ("False", "True")
_ALWAYS_ALLOWED_LEVELS = 20
_CHUNK_CELLS = 2**21


@dataclass(frozen=True)
class Column:
    """One column of the user's table. A numeric one has no levels; `levels[0]` is the reference."""

    name: str
    levels: tuple[str, ...] = ()

    @property
    def indicated_levels(self) -> tuple[str, ...]:
        """All but the reference. A lone level is kept, so that every column has an encoding."""
        return self.levels[1:] or self.levels

    @property
    def seen_levels(self) -> tuple[str, ...]:
        return self.levels[1:] if self.levels[:1] == (NEW_GROUP,) else self.levels

    @property
    def encoded_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.indicated_levels) or (self.name,)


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
        read = _groups if name in groups else _levels
        columns[position] = Column(name, read(name, frame.iloc[:, position]))
    encoding = Encoding(tuple(columns))
    name, count = Counter(encoding.names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"More than one column is named {name!r}. Rename one of them.")
    return encoding


def _has_number_type(frame: pd.DataFrame) -> Bools:
    return np.array([dtype.kind in "fiu" for dtype in frame.dtypes], dtype=bool)


def _levels(name: str, values: pd.Series) -> tuple[str, ...]:
    kind = infer_dtype(values, skipna=True)
    if kind in _NUMBERS:
        return ()
    if kind == "boolean":
        return _BOOLEAN_LEVELS
    if kind == "categorical":
        levels = list(values.cat.remove_unused_categories().cat.categories)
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
    return tuple(_label(level) for level in levels)


def _groups(name: str, values: pd.Series) -> tuple[str, ...]:
    found = pd.factorize(values, sort=True)[1]
    check_group_sizes(len(values), len(found))
    labels = list(dict.fromkeys(map(_label, found)))
    if all(label.isdecimal() for label in labels):
        labels.sort(key=len)  # As text, 10 would come before 2.
    if len(labels) < 2 or NEW_GROUP in labels:
        raise ValueError(f"Column {name!r} needs two or more groups, none named {NEW_GROUP!r}.")
    return NEW_GROUP, *labels


def _label(value: object) -> str:
    """A level's text. A blank elsewhere turns a column's 2 into 2.0, which is still level 2."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _numbers(column: Column, values: pd.Series) -> Floats:
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    unread = np.flatnonzero(numbers.isna().to_numpy() & values.notna().to_numpy())
    if len(unread):
        raise ValueError(
            f"Column {column.name!r} must hold numbers, but row {unread[0]} holds "
            f"{values.iloc[unread[0]]!r}."
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)[:, None]


def _indicators(column: Column, values: pd.Series) -> Floats:
    codes, found = pd.factorize(values)
    labels = [_label(value) for value in found]
    if column.seen_levels == _BOOLEAN_LEVELS:
        labels = [{"0": "False", "1": "True"}.get(label, label) for label in labels]
    unseen = sorted(set(labels) - set(column.levels))
    if unseen:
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
