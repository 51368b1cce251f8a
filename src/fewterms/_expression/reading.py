"""From what a user passes to `Expression.evaluate`, the values of the variables in use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Column, Encoding
from fewterms._columns.frames import plain_table, unmasked
from fewterms._common.arrays import Floats
from fewterms._common.limits import check_table_size
from fewterms._expression.named import Input, NamedTree
from fewterms._expression.parsing import suggestion


def read_inputs(formula: NamedTree, X: Any) -> Floats:
    """A matrix with one column for each of `formula.inputs`."""
    sources = formula.inputs.values()
    X = plain_table(X, only={name for each in sources for name in (each.name, each.column.name)})
    if isinstance(X, pd.Series) and len(formula.encoding.columns) > 1:
        X = X.to_frame().T.infer_objects()  # One row of a table.
    if isinstance(X, Mapping):
        columns = np.broadcast_arrays(*(np.atleast_1d(unmasked(each)) for each in X.values()))
        X = pd.DataFrame(dict(zip(X, columns, strict=True)))
    if not (isinstance(X, pd.DataFrame) and all(isinstance(label, str) for label in X.columns)):
        values = _as_matrix(formula.encoding, X)
        if values.dtype.kind in "fiub" and values.shape[1] == len(formula.encoding.names):
            return np.asarray(values[:, list(formula.inputs)], dtype=np.float64)
        X = _by_position(formula.encoding, values)
    check_table_size(len(X), len(formula.inputs))
    matrix = np.empty((len(X), len(sources)), order="F")
    for place, source in enumerate(sources):
        matrix[:, place] = _read(source, X)
    return matrix


def _as_matrix(encoding: Encoding, X: Any) -> np.ndarray:
    values = np.asarray(X)
    if values.ndim == 1 and len(encoding.columns) == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise ValueError(f"X must be a table of rows and columns, but has shape {values.shape}.")
    if values.dtype.kind in "cmM":
        raise ValueError(f"X must hold real numbers, not {values.dtype}.")
    check_table_size(*values.shape)
    return values


def _by_position(encoding: Encoding, values: np.ndarray) -> pd.DataFrame:
    names = [column.name for column in encoding.columns]
    if values.shape[1] != len(names):
        raise ValueError(f"X has {values.shape[1]} columns, but the formula takes {len(names)}.")
    return pd.DataFrame(values, columns=names)


def _read(source: Input, frame: pd.DataFrame) -> Floats:
    """A level's indicator is made from its column, unless the frame has the indicator itself."""
    column = (
        Column(source.name)
        if source.level is not None and source.name in frame.columns
        else source.column
    )
    if column.name not in frame.columns:
        hint = suggestion(column.name, list(frame.columns))
        raise ValueError(f"The formula needs the column {column.name!r}, which X lacks.{hint}")
    values = frame[[column.name]]
    if values.shape[1] > 1:
        raise ValueError(f"More than one column of X is named {column.name!r}.")
    return Encoding((column,)).encode(values)[:, column.encoded_names.index(source.name)]
