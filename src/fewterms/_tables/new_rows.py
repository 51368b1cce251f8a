"""Reading from a table the columns that a fitted model needs, as the model knows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Column
from fewterms._common.arrays import Bools
from fewterms._common.wording import first_few
from fewterms._tables.columns import (
    ColumnReader,
    TypedColumn,
    as_days,
    check_calculated,
    with_zero_doses,
)
from fewterms._tables.names import TableLegend, find_name
from fewterms._tables.quantities import PLAIN_NUMBER
from fewterms._tables.roles import UnreadCell, unread_cells
from fewterms._tables.spelling import match_level
from fewterms._tables.table import RawColumn, Table


@dataclass
class NewRows:
    X: pd.DataFrame
    flags: list[list[str]]  # For each row, the reasons to doubt its prediction.
    is_data: Bools  # Not so for a total or a footnote.
    is_unread: Bools  # Whether a row has a cell such as <1, which is no ordinary blank.
    unread: list[UnreadCell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def flag(self, rows: ArrayLike, reason: str) -> None:
        for row in np.flatnonzero(rows):
            self.flags[row].append(reason)


def read_new_rows(table: Table, needed: Sequence[Column], legend: TableLegend) -> NewRows:
    is_data = ~np.isin(table.rows, [row for each in table.not_data for row in each.rows])
    X, flags = pd.DataFrame(index=range(len(table.rows))), [list[str]() for _ in table.rows]
    new = NewRows(X, flags, is_data, np.zeros(len(X), bool))
    for rows in table.not_data:
        new.flag(np.isin(table.rows, rows.rows), f"not a row of data ({rows.reason})")
    reader = ColumnReader(table)
    for wanted, name in zip(needed, _find_columns(table, needed), strict=True):
        raw = table.columns[name]
        if not is_data.all():
            raw = replace(raw, cells=np.where(is_data, raw.cells, ""), stored=raw.stored & is_data)
        if wanted.levels:
            spellings = legend.spellings.get(wanted.name, {})
            column = _as_levels(reader.as_labels(raw, wanted.levels), wanted, spellings)
            unseen = ~column.blank & ~pd.Series(column.values).isin(wanted.levels)
            taken = f", taken as {wanted.levels[0]}" if wanted.has_reference else ""
            new.flag(unseen, f"{wanted.name} has a new level{taken}")
        elif wanted.origin:
            column = as_days(reader.as_labels(raw), wanted.origin)
        else:
            column = with_zero_doses(in_models_unit(reader, raw, legend.units.get(wanted.name, "")))
        check_calculated(column)
        new.unread += unread_cells(column, table.rows)
        new.notes += column.notes
        is_unread = np.isin(np.arange(len(is_data)), list(column.unread))
        new.flag(column.blank & is_data & ~is_unread, f"{wanted.name} is blank")
        new.flag(is_unread, f"{wanted.name} could not be read")
        new.is_unread |= is_unread
        new.X[wanted.name] = pd.Series(column.values)
    return new


def in_models_unit(
    reader: ColumnReader, raw: RawColumn, unit: str, *, differences: bool = False
) -> TypedColumn:
    column = reader.as_numbers(raw, unit, differences=differences)
    if column.unit == unit or (column.unit or unit) == PLAIN_NUMBER:
        return column
    if unit and column.unit:
        wanted = "plain numbers" if unit == PLAIN_NUMBER else unit
        raise ValueError(
            f"Column {raw.name!r} is in {column.unit}, which cannot be converted to the model's "
            f"{wanted}. Give its values in {wanted}."
        )
    if unit:
        note = f"{raw.name!r} has no unit here, and is taken to be in {unit}, as in the model."
    else:
        note = f"{raw.name!r} is in {column.unit}, but the model has no unit to convert it to."
    return replace(column, notes=(*column.notes, note))


def _as_levels(
    column: TypedColumn, wanted: Column, spellings: Mapping[str, tuple[str, ...]]
) -> TypedColumn:
    known = {other: level for level, others in spellings.items() for other in others}
    found = {
        label: known.get(label) or match_level(label, wanted) or label
        for label in set(column.values) - {None, *wanted.levels}
    }
    changes = [
        f"{label!r} as {level!r}" for label, level in sorted(found.items()) if label != level
    ]
    notes = (f"In {column.name!r}, read {first_few(changes, 4)}.",) if changes else ()
    values = np.array([found.get(label, label) for label in column.values], dtype=object)
    return replace(column, values=values, notes=notes)


def _find_columns(table: Table, needed: Sequence[Column]) -> list[str]:
    """No column may stand in for two, as `flow_rate` could for itself and for `flow rate`."""
    exact = {column.name for column in needed} & table.columns.keys()
    free = dict.fromkeys(name for name in table.columns if name not in exact)
    names = []
    for column in needed:
        names.append(column.name if column.name in exact else find_name(column.name, free))
        free.pop(names[-1], None)
    return names
