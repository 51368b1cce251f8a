"""`fewterms predict`: a saved model's values for a table or, with `--invert`, its inputs."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._cli.answers import chosen, with_answers
from fewterms._cli.console import check_outputs, print_data, print_json, warn
from fewterms._cli.inputs import load_table
from fewterms._cli.model_file import SavedModel, load_model, values_at
from fewterms._cli.parser import UsageError
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.files import write_atomically
from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.fitted import (
    FittedFormula,
    formula_of,
    outputs_of,
    training_ranges,
    used_columns,
)
from fewterms._estimators.inversion import unknown_column
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._summary.content import counted
from fewterms._summary.left_out import describe_cells, describe_rows
from fewterms._tables.columns import ColumnReader, cell_texts, check_calculated
from fewterms._tables.delimited import format_table
from fewterms._tables.layout import distinct_names
from fewterms._tables.names import find_name, match_name
from fewterms._tables.new_rows import NewRows, in_models_unit, read_new_rows
from fewterms._tables.roles import unread_cells
from fewterms._tables.table import Table
from fewterms._tables.target import find_target, joined

_DEFAULT_LEVEL = 0.9


class Asked(NamedTuple):
    level: float | None
    times: list[float] | None
    sigma: Floats | None = None
    exposure: Floats | None = None
    kind: str = "prediction"
    strata: NDArray[Any] | None = None


def predictions(
    model: FittedFormula, table: pd.DataFrame, values: Floats, asked: Asked
) -> dict[str, NDArray[Any]]:
    """`table` holds the columns that the model uses, and `values` those of its formulas."""
    likelihood, labels = LIKELIHOODS[model.family_], list(outputs_of(model))
    given = {"sigma": asked.sigma, "exposure": asked.exposure}
    extras = {name: each for name, each in given.items() if each is not None}
    for name in extras.keys() - set(likelihood.takes):
        raise UsageError(f"--{name} does not apply to a model of the {model.family_} family.")
    X = table.reindex(columns=[column.name for column in model._columns])
    known = np.isfinite(values.sum(axis=0))
    results: dict[str, NDArray[Any]]
    if len(labels) > 1:
        names = [f"P({label})" for label in labels]
        best = np.array(labels, dtype=object)[np.nan_to_num(values).argmax(axis=0)]
        results = {"prediction": np.where(np.isfinite(values).all(axis=0), best, np.array(None))}
        results |= dict(zip(names, values, strict=True))
    else:
        sizes = (
            1.0 if asked.exposure is None else np.where(asked.exposure >= 0, asked.exposure, np.nan)
        )
        names, results = [""], {"prediction": values[0] * sizes}
    if asked.level:
        banded = known & np.all([each > 0 for each in extras.values()], axis=0)
        options: dict[str, Any] = {name: each[banded] for name, each in extras.items()}
        options |= {"level": asked.level, "kind": asked.kind}
        results |= _spread(
            _ends(names),
            banded,
            lambda: with_answers(model, "--interval").predict_interval(X[banded], **options),
        )
    if asked.times:
        results |= _survival(model, X, known, asked)
    return results


def _survival(
    model: FittedFormula, X: pd.DataFrame, known: Bools, asked: Asked
) -> dict[str, Floats]:
    if not isinstance(model, GivesAnswers) or not model._likelihood.follow_up:
        raise UsageError("--times is for a model that was fitted with --event.")
    level, times, strata = asked.level, asked.times or [], None
    if asked.strata is not None:
        known = known & pd.notna(asked.strata)
        strata = asked.strata[known]
    names, X = [f"survival at {time:.15g}" for time in times], X[known]
    results = _spread(names, known, lambda: [model.predict_survival(X, times, strata=strata)])
    if level:
        results |= _spread(
            _ends(names),
            known,
            lambda: model.predict_survival_interval(X, times, level, strata=strata),
        )
    return results


def _ends(names: list[str]) -> list[str]:
    return [f"{name} {end}".lstrip() for end in ("lower", "upper") for name in names]


def _spread(names: list[str], known: Bools, compute: Callable[[], Any]) -> dict[str, Floats]:
    """Columns for all rows, from arrays that hold only the known ones."""
    columns = np.full((len(known), len(names)), np.nan)
    if known.any():
        columns[known] = np.column_stack(compute())
    return dict(zip(names, columns.T, strict=True))


def _check_flags(arguments: Namespace) -> None:
    """None may be left idle by the others."""
    given, flags = vars(arguments), arguments.flags
    for name in ("signal", "column", "within", "samples", "dilution"):
        if given[name] and not arguments.invert:
            raise UsageError(f"{flags[name]} needs --invert.")
    if arguments.strata and not arguments.times:
        raise UsageError("--strata needs --times.")
    for name in ("times", "band"):
        if given[name] and arguments.invert:
            raise UsageError(f"{flags[name]} does not apply with --invert.")
    for name in ("sigma", "band"):
        if given[name] and not (arguments.interval or arguments.invert):
            raise UsageError(f"{flags[name]} needs --interval.")


def signal_name(saved: SavedModel, arguments: Namespace) -> str:
    if not (name := arguments.signal or saved.target):
        raise UsageError("This model does not know its target's name. Give it with --signal.")
    return name


def _replicates_as_rows(
    table: Table, signal: str, arguments: Namespace
) -> tuple[Table, Ints | None]:
    """With the signals in one column, and each row's sample if there are replicates."""
    name, columns = find_target(table, signal, ColumnReader(table))
    labels = table.rows
    if arguments.samples:
        labels = cell_texts(table.columns[find_name(arguments.samples, table.columns)]).astype(
            object
        )
    elif len(columns) == 1:
        return table, None
    rows, own = np.tile(np.arange(len(labels)), len(columns)), {each.name for each in columns}
    others = {key: each.take(rows) for key, each in table.columns.items() if key not in own}
    stacked = others | {name: replace(joined(name, columns), heading="")}
    return replace(table, columns=stacked, rows=table.rows[rows]), pd.factorize(labels)[0][rows]


def _by_sample(table: Table, new: NewRows, samples: Ints) -> tuple[Table, NewRows]:
    """A row for each, with all of its flags, and the columns that it has one value in."""
    firsts = np.unique(samples, return_index=True)[1]
    flags = [dict[str, None]() for _ in range(samples.max() + 1)]
    for sample, own in zip(samples.tolist(), new.flags, strict=True):
        flags[sample] |= dict.fromkeys(own)
    same = {
        name: each.take(firsts)
        for name, each in table.columns.items()
        if (cell_texts(each) == cell_texts(each)[firsts][samples]).all()
    }
    new = replace(new, X=new.X.iloc[firsts].reset_index(drop=True), flags=list(map(list, flags)))
    return replace(table, columns=same, rows=table.rows[firsts]), new


def invert_rows(
    saved: SavedModel, table: Table, bars: Floats | None, samples: Ints | None, arguments: Namespace
) -> tuple[str, NewRows, dict[str, NDArray[Any]]]:
    """The column that was solved for, the rows with their flags, and the results."""
    model, used = with_answers(saved.model, "--invert"), used_columns(saved.model)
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
    unknown = unknown_column(
        formula_of(model)._named, arguments.column and find_name(arguments.column, used), filled
    )
    others = [c for c in model.encoding_.columns if c.name in used and c.name != unknown]
    new = read_new_rows(table, others, saved.legend)
    is_data = new.is_data
    new.flag(signals.blank & is_data, f"{raw.name} is blank")
    new.unread += unread_cells(signals, table.rows)
    new.notes += signals.notes
    known = is_data & ~signals.blank & new.X.notna().all(axis=1).to_numpy(np.bool_)
    if bars is not None:
        new.flag(known & ~(bars > 0), "the error bar is not above zero")
        known &= bars > 0
    numbers = {
        flag: _numbers(table, vars(arguments)[flag], "") for flag in ("exposure", "dilution")
    }
    for flag, each in numbers.items():
        for row in [] if each is None else np.flatnonzero(known & ~(each > 0))[:1].tolist():
            raise ValueError(f"--{flag} must be above zero, but is not in row {table.rows[row]}.")
    sizes, factors = (None if each is None else each[known] for each in numbers.values())
    units = np.arange(len(known)) if samples is None else samples
    names = [unknown, "lower", "upper", *(["n", "cv"] if samples is not None else [])]
    results = np.full((len(names), units.max() + 1), np.nan)
    if known.any():
        with warnings.catch_warnings(action="ignore"):  # A new level has its own flag.
            inversion = model._inversion(
                known.sum(),
                arguments.interval or _DEFAULT_LEVEL,
                new.X[known],
                unknown,
                None if bars is None else bars[known],
                arguments.within,
                sizes,
            )
        own = None if samples is None else samples[known]
        values, reasons = inversion.of_samples(signals.values[known], own, factors)
        found = pd.unique(units[known])
        results[:, found] = values.to_numpy(np.float64).T
        for unit, reason in zip(found, reasons, strict=True):
            if reason:
                new.flag(units == unit, reason)
    for side, ends in zip(("lower", "upper"), results[1:3], strict=True):
        new.flag(
            np.isinf(ends)[units], f"the curve is too flat here to give {unknown} any {side} limit"
        )
    columns: dict[str, NDArray[Any]] = dict(zip(names, results, strict=True))
    return (
        unknown,
        new,
        columns | ({} if samples is None else {"n": np.nan_to_num(results[3]).astype(int)}),
    )


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model, arguments.table])
    if arguments.output and Path(arguments.output).suffix.lower() in (".xlsx", ".parquet"):
        raise UsageError("--output writes text: give it a name that ends in .csv or .tsv.")
    saved = load_model(arguments.model)
    model, target, legend, roles = saved
    saved = saved._replace(model=(model := chosen(model, arguments)))
    _check_flags(arguments)
    if arguments.interval or arguments.invert:
        with_answers(model, "--invert" if arguments.invert else "--interval")
    if arguments.invert and model._label_columns:
        raise UsageError("--invert reads one curve of --each. Name it with --curve.")
    used = used_columns(model)
    expected = [signal_name(saved, arguments)] if arguments.invert else used
    table = load_table(arguments, expected, keep_every_row=True)
    bars = partial(_numbers, table, arguments.sigma, legend.units.get(target or "", ""))
    if arguments.invert:
        table, samples = _replicates_as_rows(table, signal_name(saved, arguments), arguments)
        bars = partial(_numbers, table, arguments.sigma, legend.units.get(target or "", ""))
        unknown, new, results = invert_rows(saved, table, bars(), samples, arguments)
        if samples is not None:
            table, new = _by_sample(table, new, samples)
        outside = _flag_ranges(model, new)
        record = {"column": unknown, "values": results[unknown]}
    else:
        new = read_new_rows(table, [c for c in model._columns if c.name in used], legend)
        asked = Asked(
            arguments.interval, arguments.times, bars(), kind=arguments.band or "prediction"
        )
        if arguments.exposure:
            name = find_name(arguments.exposure, table.columns)
            asked = asked._replace(exposure=_numbers(table, name, legend.units.get(name, "")))
            new.flag(~(pd.Series(asked.exposure) >= 0), f"{name} is not an exposure")
        if arguments.times and (name := arguments.strata or roles.get("strata", "")):
            labels = ColumnReader(table).as_labels(table.columns[find_name(name, table.columns)])
            asked = asked._replace(strata=labels.values)
            new.flag(labels.blank & new.is_data, f"{labels.name} is blank")
        with warnings.catch_warnings(action="ignore"):  # Each row gets its own flag instead.
            values = values_at(model, new)
            results = predictions(model, new.X, values, asked)
        outside = _flag_ranges(model, new)
        is_undefined = ~np.isfinite(values).all(axis=0) & new.X.notna().all(axis=1)
        new.flag(
            is_undefined,
            "it has no fitted curve" if model._label_columns else "the formula is undefined",
        )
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


def _flag_ranges(model: FittedFormula, new: NewRows) -> list[bool]:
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
