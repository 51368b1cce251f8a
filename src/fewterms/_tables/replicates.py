"""A target whose heading spans several columns, each of them a measurement of it."""

import re
from dataclasses import replace

import numpy as np

from fewterms._common.wording import first_few
from fewterms._tables.columns import ColumnReader, TypedColumn
from fewterms._tables.names import find_name, fold, match_name
from fewterms._tables.screening import ERROR_WORDS
from fewterms._tables.table import RawColumn, Table

_COUNTERS = (
    [str(number) for number in range(1, 100)],
    list("abcdefghijklmnopqrstuvwxyz"),
    ["i", "ii", "iii", "iv", "v", "vi"],
)


def find_target(table: Table, wanted: str, reader: ColumnReader) -> tuple[str, list[RawColumn]]:
    """The target's name, and its column or the columns of its replicates."""
    headings = {column.heading for column in table.columns.values()} - {""}
    name = match_name(wanted, table.columns)
    heading = match_name(name or wanted, headings)
    if heading is None:
        name = find_name(wanted, table.columns)
        return name, [table.columns[name]]
    columns = [column for column in table.columns.values() if column.heading == heading]
    if name is not None:  # The columns to its right have no names at all.
        first = table.columns[name]
        return name, [first, *(c for c in columns if c.unnamed and _agree(first, c, reader))]
    if not _are_counted(columns):
        raise ValueError(
            f"{heading!r} stands above {first_few([repr(column.name) for column in columns])}, "
            "which are not numbered as replicates are. Name one of them with --target."
        )
    return heading, columns


def measures_target(table: Table, name: str, target: str) -> bool:
    """Whether a column is a replicate or the error bar of a target that is named in full."""
    column = table.columns[name]
    if column.unnamed or not column.heading or target not in table.columns:
        return False
    siblings = [other for other in table.columns.values() if other.heading == column.heading]
    if table.columns[target].heading != column.heading:
        return False
    return _are_counted(siblings) or _own_title(column) in ERROR_WORDS


def _own_title(column: RawColumn) -> str:
    return re.sub(r"\W", "", fold(column.name).removeprefix(fold(column.heading)))


def _are_counted(columns: list[RawColumn]) -> bool:
    """Whether their own titles differ only in counting: rep1, rep2; A, B; I, II."""
    titles = [re.sub(r"(?<!\d)0+(?=\d)", "", _own_title(column)) for column in columns]
    for counter in _COUNTERS:
        before, _, after = titles[0].rpartition(counter[0])
        if titles == [before + count + after for count in counter[: len(titles)]]:
            return True
    return False


def _agree(first: RawColumn, other: RawColumn, reader: ColumnReader) -> bool:
    """Whether two columns are nearer to each other than the first is to its own mean."""
    pairs = np.array([reader.as_numbers(column).values for column in (first, other)])
    a, b = pairs[:, ~np.isnan(pairs).any(axis=0)]
    with np.errstate(all="ignore"):
        return len(a) > 2 and bool(np.mean((a - b) ** 2) < a.var())


def joined(name: str, columns: list[RawColumn]) -> RawColumn:
    """The cells of all replicates as one column, so that they are all read in the same way."""
    if len(columns) == 1:
        return columns[0]
    stored = [c.stored_as_number for c in columns if c.stored_as_number is not None]
    return replace(
        columns[0],
        name=name,
        cells=np.concatenate([column.cells for column in columns]),
        stored_as_number=np.concatenate(stored) if stored else None,
    )


def first_of_each_row(column: TypedColumn, height: int) -> TypedColumn:
    """From joined replicates, one value for each row that has any."""
    first = column.blank.reshape(-1, height).argmin(axis=0)
    return replace(column, values=column.values[first * height + np.arange(height)], unread={})
