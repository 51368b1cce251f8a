"""What is saved of each estimator. Any change here needs a migration in versions.py."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fewterms._common.limits import MAX_ROWS
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._saving.candidates import AVERAGE, CANDIDATE
from fewterms._saving.classifier import ClassifierSchema
from fewterms._saving.formulas import COLUMN_NAME, FORMULA
from fewterms._saving.kinds import (
    FINITE,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Codec,
    FileState,
    Frame,
    Integer,
    Kind,
    ListOf,
    Nullable,
    OneOf,
    array_of,
    refuse,
)
from fewterms._saving.parameters import LABEL
from fewterms._selection.linear_model import RefittedModel


class Schema(NamedTuple):
    """For each key of the file, the attribute that it holds and that attribute's kind.

    `complete` sets the attributes that follow from the saved ones.
    """

    keys: Mapping[str, tuple[str, Kind]]
    complete: Callable[[Any], None]

    def write(self, value: Any) -> dict[str, Any]:
        return {key: kind.write(vars(value)[name]) for key, (name, kind) in self.keys.items()}

    def read(self, data: Any, context: FileState) -> dict[str, Any]:
        saved = Codec({key: kind for key, (_, kind) in self.keys.items()}).read(data, context)
        return {name: saved[key] for key, (name, _) in self.keys.items()}


def _public(kinds: Mapping[str, Kind]) -> dict[str, tuple[str, Kind]]:
    """Public attributes never change, so each is saved under its own name."""
    return {key: (f"{key}_", kind) for key, kind in kinds.items()}


_MAX_CANDIDATES_TIMES_INPUTS = 20_000_000

_RANGES = {"data_min": array_of(FINITE, "inputs"), "data_max": array_of(FINITE, "inputs")}
_STOPPED = OneOf(None, "time", "interrupt")
_NAMES = ListOf(COLUMN_NAME)


def _numbers(*names: str) -> dict[str, Kind]:
    return dict.fromkeys(names, NUMBER)


def _complete_candidates(model: Any) -> None:
    if len(model._candidates) * len(model.data_min_) > _MAX_CANDIDATES_TIMES_INPUTS:
        refuse("has absurdly many candidates")
    model._keep(model._candidates)
    with np.errstate(all="ignore"):
        model.choose(model._index)


_CANDIDATES = Schema(
    {
        "candidates": ("_candidates", ListOf(CANDIDATE, "candidates")),
        "chosen": ("_index", Integer(below="candidates")),
        **_public({"stopped": _STOPPED, **_RANGES}),
    },
    _complete_candidates,
)
_SEARCH = _CANDIDATES._replace(
    keys={**_CANDIDATES.keys, "average": ("_average", Nullable(AVERAGE))}
)


def _complete_regressor(model: Any) -> None:
    rows = (row for each in model._candidates for row in each.outliers)
    if not 0 <= model._row_count <= MAX_ROWS or any(not 0 <= r < model._row_count for r in rows):
        refuse("has outliers that are not among its rows")
    _complete_candidates(model)


def _complete_gpsrm(model: Any) -> None:
    model.formula_ = str(model.expression_)


_GPSRM: dict[str, Kind] = {
    "expression": FORMULA,
    **_numbers("error", "vc_dimension", "bound"),
    "stopped": _STOPPED,
    **_RANGES,
    "history": Frame(
        {
            "generation": INTEGER,
            "expression": FORMULA,
            "error": NUMBER,
            "size": INTEGER,
            **_numbers("h", "bound", "score"),
        }
    ),
}

_RATIOS = [
    family.ratio + suffix
    for family in LIKELIHOODS.values()
    if family.ratio
    for suffix in ("", "_lower", "_upper")
]
_REFITTED_MODEL = Codec(
    {
        "family": OneOf(*LIKELIHOODS),
        "classes": ListOf(LABEL),
        "coefficients": Frame(
            {
                **dict.fromkeys(("term", "column", "reference"), TEXT),
                **_numbers("coefficient", "standard_error", "lower", "upper", *_RATIOS, "span"),
            },
            index="term",
            optional=[*_RATIOS, "span"],
        ),
        "expression": FORMULA,
        "separated": _NAMES,
        "notes": ListOf(TEXT),
        "expressions": ListOf(FORMULA),
        "baseline": Nullable(Frame(_numbers("time", "cumulative_hazard"))),
    },
    vars,  # Its fields are public.
    lambda saved: RefittedModel(**saved),
)


def _selector(own: Mapping[str, Kind], member_facts: Mapping[str, Kind]) -> Schema:
    """With nothing to search there are no members, and so no facts about them."""
    saved: dict[str, Kind] = {
        "model": _REFITTED_MODEL,
        "feature_importances": array_of(FINITE, "columns"),
        "ranking": array_of(INTEGER, "columns"),
        **dict.fromkeys(("support", "forced", "constant"), array_of(FLAG, "columns")),
        "interchangeable": ListOf(_NAMES),
        **own,
        **_RANGES,
        "members": Frame(
            {"selected": _NAMES, "size": INTEGER, **member_facts}, optional=member_facts
        ),
    }
    return Schema(_public(saved), lambda model: setattr(model, "stopped_", None))


_PRUNED: dict[str, Kind] = {**_numbers("criterion", "error"), "kept": FLAG}

SCHEMAS: dict[str, Schema | ClassifierSchema] = {
    "SymbolicRegressor": Schema(
        {**_SEARCH.keys, "rows": ("_row_count", INTEGER)}, _complete_regressor
    ),
    "SymbolicClassifier": ClassifierSchema(_SEARCH),
    "FormulaRegressor": _CANDIDATES,
    "GPSRMRegressor": Schema(
        _public(_GPSRM) | {"notes": ("_column_notes", ListOf(TEXT))}, _complete_gpsrm
    ),
    "EnsembleSelector": _selector(
        {
            "null_probability": NUMBER,
            "shapes": array_of(TEXT, "columns"),
            "averaged_model": Nullable(_REFITTED_MODEL),
        },
        {"criterion": NUMBER, "kept": FLAG},
    ),
    "PST2ESelector": _selector(
        _numbers("diversity", "strength"), {**_numbers("criterion", "error"), "kept": FLAG}
    ),
    "PGASelector": _selector({"generations": INTEGER}, _PRUNED),
    "BolassoSelector": _selector({}, _PRUNED),
    "RandomLassoSelector": _selector({}, _PRUNED),
    "BaggedStepwiseSelector": _selector({}, _PRUNED),
    "StabilitySelector": _selector({"member_size": INTEGER, "expected_false": NUMBER}, {}),
}
