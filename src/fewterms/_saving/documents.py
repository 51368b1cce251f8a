"""A fitted estimator as one JSON object, and back."""

from typing import Any

import numpy as np

import fewterms
from fewterms._estimators.class_probabilities import ClassProbabilities
from fewterms._estimators.fitted import check_is_fitted
from fewterms._estimators.one_formula import FittedEnsemble, FittedGPSRM, FittedSelector
from fewterms._estimators.survival import PredictsSurvival
from fewterms._saving.formulas import COLUMNS
from fewterms._saving.kinds import (
    FLAG,
    OBJECT,
    TEXT,
    FileState,
    Kind,
    OneOf,
    check_fields,
    read_part,
    refuse,
)
from fewterms._saving.parameters import PARAMETERS
from fewterms._saving.schemas import SCHEMAS
from fewterms._saving.versions import current_version, migrated

_FORMAT = "fewterms model"
_FIELDS = (
    *("format", "version", "written_by", "estimator", "notes"),
    *("parameters", "columns", "named_columns", "fitted"),
)
# The base class that predicts for each estimator. The other selectors have FittedSelector.
_FITTED_PARTS = {
    "SymbolicRegressor": PredictsSurvival,
    "FormulaRegressor": PredictsSurvival,
    "SymbolicClassifier": ClassProbabilities,
    "GPSRMRegressor": FittedGPSRM,
    "EnsembleSelector": FittedEnsemble,
}


def to_document(model: Any, notes: dict[str, Any]) -> dict[str, Any]:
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
        "parameters": PARAMETERS.write(model.get_params(deep=False)),
        "columns": COLUMNS.write(model.encoding_),
        "named_columns": "feature_names_in_" in vars(model),
        "fitted": SCHEMAS[name].write(model),
    }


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
    vars(model).update(read("fitted", SCHEMAS[name]))
    SCHEMAS[name].complete(model)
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
