"""`fewterms predict --invert`: from each row's signal to the value of a column."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from fewterms._cli.answers import check_has_candidates
from fewterms._cli.model_file import SavedModel
from fewterms._cli.parser import UsageError
from fewterms._common.arrays import Floats
from fewterms._estimators.fitted import used_columns
from fewterms._tables.columns import ColumnReader, check_calculated
from fewterms._tables.names import find_name, match_name
from fewterms._tables.new_rows import NewRows, in_models_unit, read_new_rows
from fewterms._tables.roles import unread_cells
from fewterms._tables.table import Table

_DEFAULT_LEVEL = 0.9


def check_inversion_flags(model: Any, arguments: Namespace) -> None:
    if arguments.invert:
        check_has_candidates(model, "--invert")
    for name in ("signal", "column", "within"):
        if vars(arguments)[name] and not arguments.invert:
            raise UsageError(f"{arguments.flags[name]} needs --invert.")


def signal_name(saved: SavedModel, arguments: Namespace) -> str:
    if not (name := arguments.signal or saved.target):
        raise UsageError("This model does not know its target's name. Give it with --signal.")
    return name


def invert_rows(
    saved: SavedModel, table: Table, bars: Floats | None, arguments: Namespace
) -> tuple[str, NewRows, dict[str, Floats]]:
    """The column that was solved for, the rows with their flags, and the results."""
    model, used = saved.model, used_columns(saved.model)
    reader = ColumnReader(table)
    raw = table.columns[find_name(signal_name(saved, arguments), table.columns)]
    signals = in_models_unit(reader, raw, saved.legend.units.get(saved.target or "", ""))
    check_calculated(signals)
    found = {name: match_name(name, table.columns) for name in used}
    filled = [
        name
        for name, at in found.items()
        if at and not reader.as_found(table.columns[at]).blank.all()
    ]
    unknown = model._unknown_column(arguments.column and find_name(arguments.column, used), filled)
    others = [c for c in model.encoding_.columns if c.name in used and c.name != unknown]
    new = read_new_rows(table, others, saved.legend)
    is_data = np.array([not any(flag.startswith("not a row") for flag in row) for row in new.flags])
    new.flag(signals.blank & is_data, f"{raw.name} is blank")
    new.unread += unread_cells(signals, table.rows)
    new.notes += signals.notes
    known = is_data & ~signals.blank & new.X.notna().all(axis=1).to_numpy(np.bool_)
    if bars is not None:
        new.flag(known & ~(bars > 0), "the error bar is not above zero")
        known &= bars > 0
    results = np.full((3, len(known)), np.nan)
    if known.any():
        with warnings.catch_warnings(action="ignore"):  # A new level has its own flag.
            values, reasons = model._inverted(
                signals.values[known],
                arguments.interval or _DEFAULT_LEVEL,
                new.X[known],
                unknown,
                None if bars is None else bars[known],
                arguments.within,
            )
        results[:, known] = values.to_numpy().T
        for row, reason in zip(np.flatnonzero(known), reasons, strict=True):
            new.flags[row] += [reason] if reason else []
    for side, ends in zip(("lower", "upper"), results[1:], strict=True):
        new.flag(np.isinf(ends), f"the curve is too flat here to give {unknown} any {side} limit")
    return unknown, new, dict(zip((unknown, "lower", "upper"), results, strict=True))
