"""`fewterms predict`."""

import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewterms._cli.answers import check_has_candidates, choose
from fewterms._cli.console import print_data, print_json, warn
from fewterms._cli.inputs import load_table
from fewterms._cli.invert import check_inversion_flags, invert_rows, signal_name
from fewterms._cli.model_file import load_model
from fewterms._cli.parser import UsageError
from fewterms._cli.paths import check_outputs
from fewterms._cli.predictions import Asked, predictions
from fewterms._common.arrays import Floats
from fewterms._common.files import write_atomically
from fewterms._estimators.fitted import outputs_of, training_ranges, used_columns
from fewterms._summary.left_out import describe_cells, describe_rows
from fewterms._summary.numbers import counted
from fewterms._tables.columns import ColumnReader, cell_texts
from fewterms._tables.layout import distinct_names
from fewterms._tables.names import find_name
from fewterms._tables.new_rows import NewRows, in_models_unit, read_new_rows
from fewterms._tables.table import Table
from fewterms._tables.writing import format_table


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model, arguments.table])
    if arguments.output and Path(arguments.output).suffix.lower() in (".xlsx", ".parquet"):
        raise UsageError("--output writes text: give it a name that ends in .csv or .tsv.")
    saved = load_model(arguments.model)
    model, target, legend = saved
    choose(model, arguments.choose)
    check_inversion_flags(model, arguments)
    if arguments.interval:
        check_has_candidates(model, "--interval")
    used = used_columns(model)
    expected = [signal_name(saved, arguments)] if arguments.invert else used
    table = load_table(arguments, expected, keep_every_row=True)
    bars = partial(_numbers, table, arguments.sigma, legend.units.get(target or "", ""))
    if arguments.invert:
        unknown, new, results = invert_rows(saved, table, bars(), arguments)
        outside = _flag_ranges(model, new)
        record = {"column": unknown, "values": results[unknown]}
    else:
        new = read_new_rows(table, [c for c in model.encoding_.columns if c.name in used], legend)
        asked = Asked(arguments.interval, arguments.times, bars() if arguments.interval else None)
        if arguments.exposure:
            name = find_name(arguments.exposure, table.columns)
            asked = asked._replace(exposure=_numbers(table, name, legend.units.get(name, "")))
            new.flag(~(pd.Series(asked.exposure) >= 0), f"{name} is not an exposure")
        with warnings.catch_warnings(action="ignore"):  # Each row gets its own flag instead.
            values = [formula.evaluate(new.X) for formula in outputs_of(model).values()]
            results = predictions(model, new.X, values, asked)
        outside = _flag_ranges(model, new)
        is_undefined = ~np.isfinite(values).all(axis=0) & new.X.notna().all(axis=1)
        new.flag(is_undefined, "the formula is undefined")
        record = {"predictions": results["prediction"]}
    flags = [" and ".join(row) for row in new.flags]
    _warn(table, new)
    if arguments.output:
        separator = "\t" if Path(arguments.output).suffix.lower() == ".tsv" else ","
        write_atomically(arguments.output, format_table(_rows(table, results, flags), separator))
    if arguments.json:
        ends = dict(list(results.items())[1:])
        marks = {"outside_range": outside, "flags": flags}
        print_json({"target": target, "rows": table.rows, **record, **ends, **marks})
    elif not arguments.output:
        print_data(format_table(_rows(table, results, flags)))


def _numbers(table: Table, name: str | None, unit: str) -> Floats | None:
    if not name:
        return None
    raw = table.columns[find_name(name, table.columns)]
    return in_models_unit(ColumnReader(table), raw, unit, differences=True).values


def _flag_ranges(model: Any, new: NewRows) -> list[bool]:
    """Flag the rows that lie outside the training range, and tell which they are."""
    outside = pd.Series(False, new.X.index)
    for name, (low, high) in training_ranges(model).items():
        if name not in new.X:
            continue
        beyond = (new.X[name] < low) | (new.X[name] > high)
        new.flag(beyond, f"{name} is outside the training range ({low:.6g} to {high:.6g})")
        outside |= beyond
    return outside.tolist()


def _warn(table: Table, new: NewRows) -> None:
    left_out = (*describe_rows(table.rows_left_out), *describe_cells(new.unread))
    for line in (*table.notes, *new.notes, *left_out):
        warn(line)
    if flagged := [row for row, flags in enumerate(new.flags) if flags]:
        first = f"in row {table.rows[flagged[0]]}, {new.flags[flagged[0]][0]}"
        warn(f"{counted(len(flagged), 'row')} of {len(new.flags):,} flagged: {first}.")


def _rows(table: Table, results: dict[str, Any], flags: list[str]) -> list[Any]:
    """The table as it came, with the results to its right."""
    given = [cell_texts(column).tolist() for column in table.columns.values()]
    added = [list(map(_cell, values.tolist())) for values in results.values()]
    header = distinct_names([*table.columns, *results, "flag"])
    return [header, *zip(*given, *added, flags, strict=True)]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value) if np.isfinite(value) else ""
    return "" if value is None else str(value)
