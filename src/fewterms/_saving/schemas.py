"""What is saved of each estimator. Any change here needs a migration."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fewterms._common.limits import MAX_CLASSES, MAX_ROWS
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.class_probabilities import ClassProbabilities
from fewterms._estimators.curves import FittedFormulas, Plate
from fewterms._estimators.fitted import FittedGPSRM
from fewterms._estimators.refitted import RefittedModel
from fewterms._model.candidate import STATUSES, Candidate, FittedCurve
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._model.likelihoods.classes import Dichotomy, are_nested
from fewterms._saving.candidates import AVERAGE, CANDIDATE, FORM, record
from fewterms._saving.formulas import COLUMN_NAME, FORMULA
from fewterms._saving.kinds import (
    FINITE,
    FLAG,
    INTEGER,
    LABEL,
    NUMBER,
    OBJECT,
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
    matrix,
    refuse,
)

_DICHOTOMY = Codec(
    dict.fromkeys(("no", "yes"), ListOf(INTEGER)), Dichotomy._asdict, lambda s: Dichotomy(**s)
)


class _Search:
    """Each has its own number of candidates."""

    def __init__(self, schema: Kind) -> None:
        self._schema = schema

    def write(self, value: Any) -> Any:
        return self._schema.write(value)

    def read(self, data: Any, context: FileState) -> Any:
        lengths = dict(context.lengths)
        saved = self._schema.read(data, context)
        context.lengths = lengths
        return saved


class ClassifierSchema:
    def __init__(self, search: Any) -> None:
        """`search` is the schema of one search."""
        self._search = search
        self._codec = Codec(
            {
                "classes": ListOf(LABEL),
                "ordered": FLAG,
                "notes": ListOf(TEXT),
                "splits": ListOf(_DICHOTOMY),
                "searches": ListOf(_Search(search)),
                "average_baseline": ListOf(FINITE),
            }
        )

    def write(self, value: Any) -> dict[str, Any]:
        return self._codec.write(
            {
                "classes": value._labels,
                "ordered": value.order_ is not None,
                "notes": value._class_notes,
                "splits": value._dichotomies,
                "searches": value.splits_,
                "average_baseline": value._average_baseline,
            }
        )

    def read(self, data: Any, context: FileState) -> dict[str, Any]:
        saved = self._codec.read(data, context)
        _check(saved)
        return {"_saved": saved}

    def complete(self, model: ClassProbabilities) -> None:
        saved = vars(model).pop("_saved")
        model._name_classes(saved["classes"], is_ordered=saved["ordered"])
        model._dichotomies, model._class_notes = saved["splits"], saved["notes"]
        model._average_baseline = tuple(saved["average_baseline"])
        model._parts = tuple(model._new_part() for _ in saved["splits"] if len(saved["splits"]) > 1)
        for part, search in zip(model.splits_, saved["searches"], strict=True):
            vars(part).update(search)
            self._search.complete(part)
        if model._parts:
            model._join()


def _check(saved: dict[str, Any]) -> None:
    labels, splits = saved["classes"], saved["splits"]
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    if is_mixed or not 2 <= len(set(labels)) == len(labels) <= MAX_CLASSES:
        refuse(f"must have from 2 to {MAX_CLASSES} different classes, all text or all numbers")
    if len(saved["searches"]) != max(len(splits), 1) or not (
        are_nested(splits, len(labels)) if splits else saved["ordered"]
    ):
        refuse("has splits that do not match its classes")
    sides, cuts = 2 if splits else len(labels), list(saved["average_baseline"])
    if len(cuts) != (0 if splits else sides - 1) or cuts != sorted(cuts, reverse=True):
        refuse("has an average_baseline that does not match its classes")
    for search in saved["searches"]:
        if any(each.model.likelihood.class_count != sides for each in search["_candidates"]):
            refuse("has a family that does not match its classes")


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


def _complete_candidates(model: CandidateEstimator) -> None:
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


def _complete_regressor(model: CandidateEstimator) -> None:
    rows = (row for each in model._candidates for row in each.outliers)
    count = vars(model)["_row_count"]
    if not 0 <= count <= MAX_ROWS or any(not 0 <= row < count for row in rows):
        refuse("has outliers that are not among its rows")
    _complete_candidates(model)


def _complete_gpsrm(model: FittedGPSRM) -> None:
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


class _Refitted:
    _codec = Codec(
        {
            "fit": CANDIDATE,
            "classes": ListOf(LABEL),
            "coefficients": Frame(
                {
                    **dict.fromkeys(("term", "column", "reference"), TEXT),
                    **_numbers("coefficient", "standard_error", "lower", "upper", *_RATIOS, "span"),
                },
                index="term",
                optional=_RATIOS,
            ),
            "separated": _NAMES,
        }
    )

    def write(self, value: RefittedModel) -> dict[str, Any]:
        return self._codec.write(vars(value) | {"fit": value._candidate})

    def read(self, data: Any, context: FileState) -> RefittedModel:
        candidate, classes, *rest = self._codec.read(data, context).values()
        _check_classes(classes, [candidate])
        return RefittedModel(candidate, context.encoding, classes, *rest)


def _check_classes(classes: tuple[Any, ...], candidates: Iterable[Candidate]) -> None:
    if len({isinstance(label, str) for label in classes}) > 1 or len(set(classes)) < len(classes):
        refuse("must have classes that differ, and are all text or all numbers")
    if any(each.model.likelihood.class_count != len(classes) for each in candidates):
        refuse("has a family that does not match its classes")


def _complete_formulas(model: CandidateEstimator) -> None:
    _check_classes(model._classes, model._candidates)
    _complete_candidates(model)


def _complete_curves(model: FittedFormulas) -> None:
    plate = vars(model)["_plate"]
    names = [column.name for column in model.encoding_.columns]
    if plate.column in names or not 0 <= plate.position <= len(names):
        refuse("has a column of labels that does not fit among its columns")
    if not 0 < len(plate.labels) == len(set(plate.as_column.levels)):
        refuse("must have curves whose labels differ")
    fitted = list(filter(None, plate.candidates))
    if any(each.model.form.parameter_names != plate.form.parameter_names for each in fitted):
        refuse("has a curve whose constants are not its formula's")
    if "feature_names_in_" in vars(model):
        model.feature_names_in_ = np.array([column.name for column in model._columns], dtype=object)
    model.n_features_in_ = len(model._columns)
    with np.errstate(all="ignore"):
        model._keep_plate(plate)


_CURVE = record(
    FittedCurve,
    status=OneOf(*STATUSES),
    rows=INTEGER,
    ranges=ListOf(array_of(FINITE, "inputs"), "ends", matrix),
    fit=Nullable(CANDIDATE),
)
_PLATE = Codec(
    {
        "column": TEXT,
        "position": INTEGER,
        "labels": ListOf(LABEL, "curves"),
        "curves": ListOf(_CURVE, "curves"),
        "formula": FORM,
        "family": OneOf(*LIKELIHOODS),
    },
    lambda plate: vars(plate) | {"formula": plate.form, "family": plate.likelihood.name},
    lambda saved: Plate(
        **{key: saved[key] for key in ("column", "position", "labels", "curves")},
        form=replace(saved["formula"], is_mean=True),
        likelihood=LIKELIHOODS[saved["family"]](),
    ),
)


class FormulaSchema:
    """Rival formulas, or the many curves of one."""

    _classes: ClassVar = {"classes": ("_classes", ListOf(LABEL))}
    _rivals = Schema({**_CANDIDATES.keys, **_classes}, _complete_formulas)
    _curves = Schema(
        {"each": ("_plate", _PLATE), **_public({"stopped": _STOPPED, **_RANGES}), **_classes},
        _complete_curves,
    )

    def write(self, value: Any) -> dict[str, Any]:
        return (self._rivals if value._plate is None else self._curves).write(value)

    def read(self, data: Any, context: FileState) -> dict[str, Any]:
        context.lengths["ends"] = 2
        return (self._curves if "each" in OBJECT.read(data, context) else self._rivals).read(
            data, context
        )

    def complete(self, model: FittedFormulas) -> None:
        (self._rivals if model._plate is None else self._curves).complete(model)


_REFITTED_MODEL = _Refitted()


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

SCHEMAS: dict[str, Schema | ClassifierSchema | FormulaSchema] = {
    "SymbolicRegressor": Schema(
        {**_SEARCH.keys, "rows": ("_row_count", INTEGER)}, _complete_regressor
    ),
    "SymbolicClassifier": ClassifierSchema(_SEARCH),
    "FormulaRegressor": FormulaSchema(),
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
    "PBoostGASelector": _selector({"generations": INTEGER}, _PRUNED),
    "BolassoSelector": _selector({}, _PRUNED),
    "RandomLassoSelector": _selector({}, _PRUNED),
    "BaggedStepwiseSelector": _selector({}, _PRUNED),
    "StabilitySelector": _selector({"member_size": INTEGER, "expected_false": NUMBER}, {}),
}
