"""A saved model, with what the command line keeps beside it."""

from typing import Any, NamedTuple

import numpy as np

from fewterms._cli.parser import UsageError
from fewterms._common.arrays import Floats
from fewterms._estimators.fitted import FittedFormula, outputs_of, used_columns
from fewterms._tables.names import TableLegend
from fewterms._tables.new_rows import NewRows

ROLES = ("positive", "exposure", "trials", "event", "event_label", "strata")


class SavedModel(NamedTuple):
    model: FittedFormula
    target: str | None  # Unknown for a model that was saved from Python.
    legend: TableLegend
    roles: dict[str, str]  # The target's column, and the flags of `ROLES` that it was read with.


def save_model(
    model: FittedFormula, path: str, target: str, legend: TableLegend, roles: dict[str, str]
) -> None:
    from fewterms._saving import save_with_notes

    used = used_columns(model)
    notes = {
        "target": target,
        "roles": roles,
        "cells": legend.cells and {name: legend.cells[name] for name in used},
        "units": dict(legend.units),
        "spellings": {
            name: {level: list(others) for level, others in levels.items()}
            for name, levels in legend.spellings.items()
            if name in used
        },
    }
    save_with_notes(model, path, notes)


def load_model(path: str) -> SavedModel:
    from fewterms._saving import load_with_notes

    model, notes = load_with_notes(path, can_fit=False)
    target, cells = notes.get("target"), notes.get("cells")
    units, spellings = notes.get("units", {}), notes.get("spellings", {})
    if not (
        isinstance(target, str | None)
        and (cells is None or _is_nested(cells, dict, str))
        and _is_nested(units, dict, str)
        and _is_nested(notes.get("roles", {}), dict, str)
        and _is_nested(spellings, dict, dict, list, str)
    ):
        raise ValueError(f"{path} is damaged: its notes are not as fewterms writes them.")
    spellings = {
        name: {level: tuple(others) for level, others in levels.items()}
        for name, levels in spellings.items()
    }
    return SavedModel(model, target, TableLegend(cells, units, spellings), notes.get("roles", {}))


def _is_nested(value: Any, outer: type, *inner: type) -> bool:
    """Whether a value has these types from the outside in, as a dict of lists of strings has."""
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, outer) and (not inner or all(_is_nested(i, *inner) for i in items))


def export_formula(
    model: FittedFormula, format: str, legend: TableLegend, label: Any = None, **options: Any
) -> str:
    """LaTeX is for reading, so it has the short form. Excel points at the table's first row.

    Several classes each stand under a heading, unless `label` names one.
    """
    if model._label_columns:
        raise UsageError("Each curve has its own formula. Save them, and name one with --curve.")
    options |= {"cells": legend.cells} if format == "excel" else {}
    formulas = outputs_of(model, short=format == "latex")
    if format == "latex" and len(formulas) == 1:
        formulas = {None: model._shown_formula}
    texts = {
        own: formula.export(format, spellings=legend.spellings, **options)
        for own, formula in formulas.items()
        if label is None or own == label
    }
    if len(texts) == 1:
        return texts.popitem()[1]
    return "\n\n".join(f"Class {own!r}:\n{text.rstrip()}" for own, text in texts.items())


def values_at(model: FittedFormula, new: NewRows) -> Floats:
    """`[output, row]`. A row with some blanks gets a value too, and one with nothing else none.

    A cell such as `<1` is no ordinary blank: to impute it would contradict what it says.
    """
    X = new.X.reindex(columns=[column.name for column in model._columns])
    is_data = new.is_data & ~new.is_unread
    is_seen = (
        new.X.notna().to_numpy(np.bool_)
        & np.isfinite(new.X.select_dtypes("number").fillna(0))
        .all(axis=1)
        .to_numpy(np.bool_)[:, None]
    )
    known = is_seen.all(axis=1) | (is_seen.any(axis=1) & is_data & (model._cohort is not None))
    values = np.full((len(outputs_of(model)), len(X)), np.nan)
    if known.any():
        values[:, known] = model._values(X[known])
    return values
