"""The account of a run: what its reporter says of the model, and what is said of every run."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fewterms._columns.encoding import NEW_GROUP
from fewterms._common.wording import first_few
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.fitted import (
    FittedFormula,
    formula_of,
    inputs_of,
    outputs_of,
    stopped,
    training_ranges,
    used_columns,
)
from fewterms._export import FORMATS
from fewterms._formula import Expression
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._summary.content import Account, Section, counted, resolving
from fewterms._summary.held_out import Analysis, held_out_error, held_out_findings, stability
from fewterms._summary.left_out import describe_cells, describe_columns, describe_rows
from fewterms._summary.reporters import reporter_for
from fewterms._validation.folds import cross_validate

_FORMAT_TITLES = {
    name.lower(): name for name in ("LaTeX", "SQL", "SQLite", "PostgreSQL", "MySQL", "DuckDB")
}


def build_account(analysis: Analysis, export: Callable[[str], str]) -> Account:
    """`export` writes the formula in a format, as the user's own table needs it."""
    model, dataset = analysis.fitted.model, analysis.dataset
    own = reporter_for(model).account(analysis)
    findings = [*own.notes, *model.notes_, *_footing(analysis)]
    notes = [*model.notes_, *dataset.notes, *analysis.warnings]
    rows, cells = dataset.rows_left_out, dataset.unread_cells
    left_out = [*describe_columns(dataset.columns), *describe_rows(rows), *describe_cells(cells)]
    columns = pd.DataFrame(dataset.columns).rename(columns={"name": "column", "reason": "detail"})
    sections = [
        held_out_error(analysis),
        stability(analysis),
        *own.sections,
        _valid_range(model),
        own.is_exported and _exports(export, own.short if len(outputs_of(model)) == 1 else None),
        Section("Left out", left_out),
        Section("Columns", table=columns, page_only=True, is_detail=True),
    ]
    return replace(
        own,
        notes=list(dict.fromkeys([*findings, *notes])),
        sections=[each for each in sections if each],
        record=own.record | _record(analysis) | {"findings": findings, "notes": notes},
    )


def _footing(analysis: Analysis) -> list[str]:
    """What the result rests on. A failed validation is said beside the result."""
    rows, columns = analysis.fitted.sample.X.shape
    usage = f"Fitted on {counted(rows, 'row')} and {counted(columns, 'candidate column')}."
    result = analysis.validation
    if result and used_columns(analysis.fitted.model):
        return [*held_out_findings(result), usage]
    return [usage]


def _valid_range(model: FittedFormula) -> Section:
    inputs = inputs_of(model).values()
    categories = dict.fromkeys(source.column for source in inputs if source.level is not None)
    rows = [
        (name, " to ".join(resolving(end, np.ptp(ends) / 100, 4, zeros=False).text for end in ends))
        for name, ends in training_ranges(model).items()
    ]
    for place, each in inputs_of(model).items():
        if each.column.origin:
            ends = (each.column.date_of(end[place]) for end in (model.data_min_, model.data_max_))
            rows = [(name, " to ".join(ends) if name == each.name else text) for name, text in rows]
    for column in categories:
        reference, *others = column.levels
        listed = ", ".join([f"{reference} (the reference)", *others])
        rows.append((column.name, first_few(others, 20) if reference == NEW_GROUP else listed))
    if not rows:
        return Section("Valid range")
    sentences = ["The formula was fitted on these values. Beyond them it is an extrapolation."]
    if any(column.levels[0] != NEW_GROUP for column in categories):
        sentences.append("In the formula, column=level is 1 for rows of that level, and else 0.")
    table = pd.DataFrame(rows, columns=["column", "training values"])
    return Section("Valid range", sentences, table)


def _exports(export: Callable[[str], str], short: Expression | None) -> Section:
    def written(format: str) -> str:
        try:
            return short.export(format) if short and format == "latex" else export(format)
        except ValueError as error:
            return str(error)

    listings = {_FORMAT_TITLES.get(name, name.title()): partial(written, name) for name in FORMATS}
    sentence = "The LaTeX has the short form. All the others have the constants at full precision."
    return Section("Use the formula", [sentence], listings=listings, page_only=True, is_detail=True)


def _record(analysis: Analysis) -> dict[str, Any]:
    result, stop = analysis.validation, stopped(analysis.fitted.model)
    return {
        "target": analysis.dataset.target,
        "formula": str(formula_of(analysis.fitted.model)),
        "family": analysis.fitted.model.family_,
        "rows_used": len(analysis.fitted.sample.y),
        "validation": result and {**asdict(result), "verdict": result.verdict},
        "not_validated": analysis.not_validated or None,
        "columns": [column._asdict() for column in analysis.dataset.columns],
        "rows_left_out": [asdict(rows) for rows in analysis.dataset.rows_left_out],
        "unread_cells": [cell._asdict() for cell in analysis.dataset.unread_cells],
        "filled_blanks": analysis.dataset.X.isna().sum().loc[lambda count: count > 0].to_dict(),
        "stopped": stop,
        "repeatable": stop is None,
    }


def validate(
    analysis: Analysis,
    estimator: FormulaEstimator,
    folds: int | None,
    seed: int,
    *,
    verbose: bool = False,
) -> None:
    """Whatever goes wrong here, the finished fit is still reported."""
    fitted = analysis.fitted
    is_outlier = np.isin(np.arange(len(fitted.sample.y)), reporter_for(fitted.model).outlier_rows())
    likelihood = LIKELIHOODS[fitted.model.family_]()
    try:
        analysis.validation = cross_validate(
            estimator,
            fitted.sample,
            folds=folds,
            seed=seed,
            likelihood=likelihood,
            whole=fitted,
            is_outlier=is_outlier,
            verbose=verbose,
        )
        analysis.not_validated = ""
    except KeyboardInterrupt:
        analysis.not_validated, analysis.interrupted = "It was interrupted.", True
    except (ValueError, OSError) as error:
        analysis.not_validated = str(error)
