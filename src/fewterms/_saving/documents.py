"""A fitted estimator as one JSON object, and back."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import fewterms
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


def to_document(model: BaseEstimator, notes: dict[str, Any]) -> dict[str, Any]:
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


def from_document(document: Any) -> tuple[BaseEstimator, dict[str, Any]]:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        refuse("is JSON, but not a saved fewterms model")
    document = migrated(document)
    check_fields(document, _FIELDS)
    context = FileState()

    def read(key: str, kind: Kind) -> Any:
        return read_part(key, kind, document[key], context)

    read("written_by", TEXT)
    name = read("estimator", OneOf(*SCHEMAS))
    model = getattr(fewterms, name)()
    # A parameter that the file lacks was added later, and keeps its default.
    parameters = read("parameters", PARAMETERS)
    for unknown in parameters.keys() - model.get_params().keys():
        refuse(f"has the unknown parameter {unknown[:60]!r}")
    vars(model).update(parameters)

    model.encoding_ = read("columns", COLUMNS)
    names = [column.name for column in model.encoding_.columns]
    model.n_features_in_ = len(names)
    if read("named_columns", FLAG):
        model.feature_names_in_ = np.array(names, dtype=object)
    vars(model).update(read("fitted", SCHEMAS[name]))
    SCHEMAS[name].complete(model)
    return model, read("notes", OBJECT)
