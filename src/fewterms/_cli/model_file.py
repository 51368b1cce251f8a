"""A saved model, with what the command line keeps beside it."""

from typing import Any, NamedTuple

from fewterms._estimators.fitted import outputs_of, used_columns
from fewterms._tables.legend import TableLegend


class SavedModel(NamedTuple):
    model: Any
    target: str | None  # Unknown for a model that was saved from Python.
    legend: TableLegend


def save_model(model: Any, path: str, target: str, legend: TableLegend) -> None:
    from fewterms._saving import save_with_notes

    used = used_columns(model)
    notes = {
        "target": target,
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
        and _is_nested(spellings, dict, dict, list, str)
    ):
        raise ValueError(f"{path} is damaged: its notes are not as fewterms writes them.")
    spellings = {
        name: {level: tuple(others) for level, others in levels.items()}
        for name, levels in spellings.items()
    }
    return SavedModel(model, target, TableLegend(cells, units, spellings))


def _is_nested(value: Any, outer: type, *inner: type) -> bool:
    """Whether a value has these types from the outside in, as a dict of lists of strings has."""
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, outer) and (not inner or all(_is_nested(i, *inner) for i in items))


def export_formula(
    model: Any, format: str, legend: TableLegend, label: Any = None, **options: Any
) -> str:
    """LaTeX is for reading, so it has the short form. Excel points at the table's first row.

    Several classes each stand under a heading, unless `label` names one.
    """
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
