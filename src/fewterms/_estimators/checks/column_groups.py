"""A selector's `groups` and `always_include`, resolved against the columns of a table."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fewterms._common.arrays import Ints
from fewterms._common.settings import SettingError
from fewterms._expression.parsing import suggestion


def column_terms(groups: Any, names: Sequence[str]) -> Ints:
    """Number the columns from 0 so that those selected together share a number."""
    terms = np.arange(len(names))
    if groups is None:
        return terms
    if not _is_list(groups):
        raise ValueError(f"groups must be a list or a dict, not {groups!r}.")
    entries = list(groups.values() if isinstance(groups, Mapping) else groups)
    if not all(map(_is_list, entries)):
        if isinstance(groups, Mapping) or len(entries) != len(names) or any(map(_is_list, entries)):
            raise ValueError(
                "groups must list groups of columns, such as [['a', 'b'], ['c', 'd']], or give "
                f"one label for each of the {len(names)} columns. For groups of rows, pass "
                "row_groups to fit."
            )
        labels = pd.factorize(np.array(entries, dtype=object))[0]
        return pd.factorize(np.where(labels < 0, len(names) + terms, labels))[0]
    for number, entry in enumerate(entries):
        positions = column_positions(entry, names, "groups")
        for taken in positions[terms[positions] >= len(names)]:
            raise ValueError(f"Column {names[taken]!r} is in more than one of the groups.")
        terms[positions] = len(names) + number
    return pd.factorize(terms)[0]


def column_positions(columns: Any, names: Sequence[str], parameter: str) -> Ints:
    """The positions of columns that are given by name or by position."""
    if columns is None:
        return np.zeros(0, dtype=np.int64)
    places = {name: position for position, name in enumerate(names)}
    positions = []
    for column in columns if _is_list(columns) else [columns]:
        if isinstance(column, str):
            if column not in places:
                raise SettingError(
                    "{" + parameter + "} names {!r}, which is not a column.{}",
                    column,
                    suggestion(column, names),
                )
            positions.append(places[column])
        elif _is_position(column, len(names)):
            positions.append(int(column))
        else:
            raise ValueError(
                f"{parameter} takes names of columns, or positions from 0 to {len(names) - 1}, "
                f"not {column!r}."
            )
    return np.array(positions, dtype=np.int64)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _is_position(value: Any, count: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < count
