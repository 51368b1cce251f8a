"""Reading from a table the columns that a fitted model needs, as the model knows them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms import _encoding
from fewterms._tables.columns import ColumnReader
from fewterms._tables.names import find_name, match_name
from fewterms._tables.roles import UnreadCell, unread_cells
from fewterms._tables.table import Table


@dataclass
class NewRows:
    X: pd.DataFrame
    flags: list[list[str]]  # For each row, the reasons to doubt its prediction.
    unread: list[UnreadCell] = field(default_factory=list)

    def flag(self, rows: ArrayLike, reason: str) -> None:
        for row in np.flatnonzero(rows):
            self.flags[row].append(reason)


def read_new_rows(table: Table, needed: Sequence[_encoding.Column]) -> NewRows:
    reader = ColumnReader(table)
    new = NewRows(pd.DataFrame(index=range(len(table.rows))), [[] for _ in table.rows])
    for wanted, name in zip(needed, _find_columns(table, needed), strict=True):
        column = reader.read(name, "labels" if wanted.levels else "numbers")
        new.unread += unread_cells(column, table.rows)
        new.flag(column.blank, f"{wanted.name} is blank")
        values = pd.Series(column.values)
        if wanted.levels:
            levels = {label: _level(label, wanted.levels) for label in values.dropna().unique()}
            values = values.map(levels)
            unseen = ~column.blank & ~values.isin(wanted.levels)
            new.flag(unseen, f"{wanted.name} has a new level, taken as {wanted.levels[0]}")
        new.X[wanted.name] = values
    return new


def _find_columns(table: Table, needed: Sequence[_encoding.Column]) -> list[str]:
    """No column may stand in for two, as `flow_rate` could for itself and for `flow rate`."""
    exact = {column.name for column in needed} & table.columns.keys()
    free = dict.fromkeys(name for name in table.columns if name not in exact)
    names = []
    for column in needed:
        names.append(column.name if column.name in exact else find_name(column.name, free))
        free.pop(names[-1], None)
    return names


def _level(label: str, levels: tuple[str, ...]) -> str:
    return match_name(label, levels) or match_name(label.removesuffix(".0"), levels) or label
