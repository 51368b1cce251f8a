"""Sentences on the columns, rows and cells of a table that were not used."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fewterms._common.wording import first_few
from fewterms._tables.roles import ColumnStatus, UnreadCell
from fewterms._tables.table import RowsLeftOut

LISTED = 20  # In a sentence; the JSON lists everything.


def describe_columns(columns: Iterable[ColumnStatus]) -> list[str]:
    by_reason = defaultdict(list)
    for column in columns:
        if column.role == "left out":
            by_reason[column.reason].append(repr(column.name))
    return [_listing("Column", names, reason) for reason, names in by_reason.items()]


def describe_rows(left_out: Iterable[RowsLeftOut]) -> list[str]:
    return [_listing("Row", each.rows, each.reason) for each in left_out]


def describe_cells(cells: Sequence[UnreadCell]) -> list[str]:
    places = [f"{cell.text[:30]!r} (row {cell.row}, column {cell.column!r})" for cell in cells]
    return [_listing("Cell", places, "no usable value, so counted as blank")] if cells else []


def _listing(noun: str, items: Sequence[object], reason: str) -> str:
    return f"{noun}{'s' * (len(items) > 1)} {first_few(items, LISTED)}: {reason}."
