"""Dividing a table's rows into series that each follow one curve: a group's, or a level's."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats, Ints
from fewterms._estimators.fitted import used_columns
from fewterms._report.axes import shortened

_MOST_SETTINGS = 8  # of numeric columns, for each to count as a level
_FEWEST_ROWS_A_SETTING = 3


class Series(NamedTuple):
    name: str
    rows: Ints


class Curves(NamedTuple):
    """With no `column`, the formula cannot be drawn as curves."""

    column: int | None
    series: list[Series]


def find_curves(model: Any, table: Any) -> Curves:
    """Along the column of numbers with most values, if the formula's others take only a few."""
    columns, frame = model.encoding_.columns, pd.DataFrame(table)
    used = set(used_columns(model)) or {column.name for column in columns}
    places = {
        column: position(model, table, column.name) for column in columns if column.name in used
    }
    numeric = [column for column in places if not column.levels]
    if not numeric or (len(places) > 1 and not used_columns(model)):
        return Curves(None, [])
    along = max(numeric, key=lambda column: frame.iloc[:, places[column]].nunique())
    others = pd.DataFrame(
        {c.name: frame.iloc[:, at].to_numpy() for c, at in places.items() if c != along}
    )
    if others.empty:
        return Curves(places[along], [Series("formula", np.arange(len(frame)))])
    labels = [column.name for column in places if column.levels]
    count = len(others.drop_duplicates())
    # A subject's dose adds no curve to the subject's own.
    if labels and len(others[labels].drop_duplicates()) == count:
        others = others[labels]
    elif count > min(_MOST_SETTINGS, len(frame) // _FEWEST_ROWS_A_SETTING):
        return Curves(None, [])
    members = others.groupby(list(others), observed=True, sort=not labels).indices.values()
    return Curves(places[along], [Series(_name(others.iloc[rows[0]]), rows) for rows in members])


def position(model: Any, table: Any, name: str) -> int:
    if isinstance(table, pd.DataFrame) and name in table:
        return list(table).index(name)
    return [column.name for column in model.encoding_.columns].index(name)


def take(table: Any, rows: Ints) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def varied(table: Any, row: int, column: int, values: Floats | np.ndarray) -> Any:
    """Copies of one row, with these values in one column."""
    rows = take(table, np.full(len(values), row))
    if isinstance(rows, pd.DataFrame):
        rows = rows.copy()
        rows.isetitem(column, values)
        return rows
    rows = rows.astype(np.result_type(rows, values))
    rows[:, column] = values
    return rows


def _name(setting: pd.Series) -> str:
    values = (f"{value:g}" if isinstance(value, float) else value for value in setting)
    return shortened(
        ", ".join(f"{name} = {value}" for name, value in zip(setting.index, values, strict=True))
    )
