"""A fitted estimator as one JSON file, and back."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

import fewterms
from fewterms._columns.encoding import Encoding, withheld_levels
from fewterms._common.files import write_atomically
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.class_probabilities import ClassProbabilities
from fewterms._estimators.curves import FittedFormulas
from fewterms._estimators.fitted import FittedFormula, FittedGPSRM, check_is_fitted
from fewterms._estimators.refitted import FittedEnsemble, FittedSelector
from fewterms._saving.candidates import COHORT
from fewterms._saving.formulas import COLUMNS
from fewterms._saving.kinds import (
    FLAG,
    OBJECT,
    PARAMETERS,
    TEXT,
    DamageError,
    FileState,
    Kind,
    OneOf,
    check_fields,
    read_part,
    refuse,
)
from fewterms._saving.migrations import current_version, migrated
from fewterms._saving.schemas import SCHEMAS

if TYPE_CHECKING:  # It would import scikit-learn.
    from fewterms._estimators.base import FormulaEstimator

_FORMAT = "fewterms model"
_FIELDS = (
    *("format", "version", "written_by", "estimator", "notes"),
    *("parameters", "columns", "named_columns", "cohort", "fitted"),
)
# The base class that predicts for each estimator. The other selectors have FittedSelector.
_FITTED_PARTS = {
    "SymbolicRegressor": CandidateEstimator,
    "FormulaRegressor": FittedFormulas,
    "SymbolicClassifier": ClassProbabilities,
    "GPSRMRegressor": FittedGPSRM,
    "EnsembleSelector": FittedEnsemble,
}

MAX_BYTES = 100_000_000

Location = str | os.PathLike[str]


def to_document(model: FittedFormula, notes: dict[str, Any]) -> dict[str, Any]:
    name = type(model).__name__
    if name not in SCHEMAS or type(model) is not getattr(fewterms, name):
        raise TypeError(
            f"save(model, path) takes one of {', '.join(SCHEMAS)}, not {name}. "
            "Use pickle for a pipeline or a subclass."
        )
    check_is_fitted(model)
    return {
        "format": _FORMAT,
        "version": current_version(),
        "written_by": fewterms.__version__,
        "estimator": name,
        "notes": notes,
        "parameters": PARAMETERS.write(cast("FormulaEstimator", model).get_params(deep=False)),
        "columns": COLUMNS.write(_without_idle_labels(model)),
        "named_columns": "feature_names_in_" in vars(model),
        "cohort": COHORT.write(model._cohort),
        "fitted": SCHEMAS[name].write(model),
    }


def _without_idle_labels(model: FittedFormula) -> Encoding:
    """A column that no formula reads has numbers for its labels, which may be people's names."""
    read = set(model.encoding_.sources[model._read_columns()].tolist())
    return Encoding(
        tuple(
            column if at in read else replace(column, levels=withheld_levels(len(column.levels)))
            for at, column in enumerate(model.encoding_.columns)
        )
    )


def from_document(document: Any, can_fit: bool = True) -> tuple[Any, dict[str, Any]]:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        refuse("is JSON, but not a saved fewterms model")
    document = migrated(document)
    check_fields(document, _FIELDS)
    context = FileState()

    def read(key: str, kind: Kind) -> Any:
        return read_part(key, kind, document[key], context)

    read("written_by", TEXT)
    name = read("estimator", OneOf(*SCHEMAS))
    model = (_estimator if can_fit else _fitted_part)(name, read("parameters", PARAMETERS))

    model.encoding_ = read("columns", COLUMNS)
    names = [column.name for column in model.encoding_.columns]
    model.n_features_in_ = len(names)
    if read("named_columns", FLAG) or not can_fit:  # The commands find columns by name.
        model.feature_names_in_ = np.array(names, dtype=object)
    model._cohort = cohort = read("cohort", COHORT)
    vars(model).update(read("fitted", SCHEMAS[name]))
    SCHEMAS[name].complete(model)
    if cohort is not None and not np.isin(model._read_columns(), cohort.columns).all():
        refuse("has a cohort that lacks some of its formulas' inputs")
    return model, read("notes", OBJECT)


def _estimator(name: str, parameters: dict[str, Any]) -> Any:
    """A parameter that the file lacks was added later, and keeps its default."""
    model = getattr(fewterms, name)()
    for unknown in parameters.keys() - model.get_params().keys():
        refuse(f"has the unknown parameter {unknown[:60]!r}")
    vars(model).update(parameters)
    return model


def _fitted_part(name: str, parameters: dict[str, Any]) -> Any:
    """It has the estimator's name, for messages."""
    model = type(name, (_FITTED_PARTS.get(name, FittedSelector),), {})()
    vars(model).update({k: parameters[k] for k in model._settings_after_fit if k in parameters})
    return model


def save(model: FittedFormula, path: Location) -> None:
    """Write a fitted fewterms estimator to a JSON file.

    An existing file is replaced in one step, so a crash or a full disk cannot damage it.
    """
    save_with_notes(model, path, {})


def load(path: Location) -> Any:
    """Read the fitted estimator that `save` wrote, in this version or an earlier one.

    No code is run. A file that is not a whole, consistent model raises a ValueError.
    """
    return load_with_notes(path)[0]


def save_with_notes(model: FittedFormula, path: Location, notes: dict[str, Any]) -> None:
    """`notes` is plain JSON that the command line keeps beside the model."""
    text = _lines(to_document(model, notes), levels=2) + "\n"
    try:
        _parse(text.encode())
    except DamageError as error:
        raise ValueError(f"This model was not saved, as it would not load: {error}.") from None
    write_atomically(Path(path).expanduser(), text)


def load_with_notes(path: Location, *, can_fit: bool = True) -> tuple[Any, dict[str, Any]]:
    """A model that need not fit again is read without importing scikit-learn or numba."""
    with Path(path).expanduser().open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        return _parse(content, can_fit)
    except DamageError as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}: {error}.") from None


def _parse(content: bytes, can_fit: bool = True) -> tuple[Any, dict[str, Any]]:
    if len(content) > MAX_BYTES:
        raise DamageError(f"is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return from_document(_json(content), can_fit)
    except RecursionError:
        raise DamageError("is nested too deeply to be a fewterms model") from None


def _json(content: bytes) -> Any:
    try:
        return json.loads(content, parse_constant=_not_json)
    except ValueError as error:
        raise DamageError(f"is not a whole fewterms model in JSON ({error})") from None


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _lines(data: Any, levels: int) -> str:
    """JSON with a line for each key of the outer objects, so that files are easy to compare."""
    if not (levels and data and isinstance(data, dict)):
        return json.dumps(data, allow_nan=False)
    entries = [f"{json.dumps(key)}: {_lines(item, levels - 1)}" for key, item in data.items()]
    return "{\n  " + ",\n".join(entries).replace("\n", "\n  ") + "\n}"
