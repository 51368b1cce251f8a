"""A fitted model in a saved file. The file's keys are spelled out here, and nowhere else."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._formula import Expression
from fewterms._model.average import Average, Basis, Smooth
from fewterms._model.candidate import LANDMARKS, Candidate, Cohort, Note, Weight
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.likelihoods import LIKELIHOODS, Likelihood
from fewterms._model.profiles import LEVELS, Profile
from fewterms._model.robust import Scatter
from fewterms._model.separation import Separation
from fewterms._saving.formulas import COLUMN_NAME, FORMULA
from fewterms._saving.kinds import (
    FINITE,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Codec,
    DictOf,
    FileState,
    Integer,
    Kind,
    ListOf,
    Nullable,
    OneOf,
    array_of,
    check_fields,
    matrix,
    refuse,
)

_MATRIX = ListOf(array_of(NUMBER), container=matrix)


def _read_profile(saved: dict[str, Any]) -> Profile:
    below, above = saved["below"], saved["above"]
    if below.shape != above.shape or below.size != len(below) * len(LEVELS):
        refuse(f"must reach below and above each constant at {len(LEVELS)} levels")
    reaches = np.stack([below, above], axis=1).reshape(-1, 2, len(LEVELS))
    return Profile(reaches, saved["flat_directions"])


PROFILE = Codec(
    dict.fromkeys(("below", "above", "flat_directions"), _MATRIX),
    lambda profile: {
        "below": profile.reaches[:, 0],
        "above": profile.reaches[:, 1],
        "flat_directions": profile.flat_directions,
    },
    _read_profile,
)


def record(kind: Callable[..., Any], /, **fields: Kind) -> Codec:
    """Of a named tuple, whose fields are saved in their order under these keys."""
    return Codec(
        fields,
        lambda value: dict(zip(fields, value, strict=True)),
        lambda saved: kind(*saved.values()),
    )


_INPUT = Integer(below="inputs")
_SPREAD = record(
    Spread,
    constant=TEXT,
    column=COLUMN_NAME,
    spread=NUMBER,
    p_value=NUMBER,
    pooled=FLAG,
    relative=FLAG,
)
_SCATTER = record(Scatter, column=INTEGER, origin=FINITE, unit=NUMBER, power=FINITE, floor=NUMBER)
_SEPARATION = record(Separation, inputs=ListOf(_INPUT), complete=FLAG, firth=FLAG)
_NOTE = record(
    lambda kind, weight, text: Note(kind, _weight(weight), text),
    kind=TEXT,
    weight=INTEGER,
    text=TEXT,
)


def _weight(number: int) -> Weight:
    return Weight(number) if number in list(Weight) else refuse("has a weight that no note has")


def check_against(form: Form, profile: Profile | None, groups: GroupSummary | None) -> None:
    names = set(form.parameter_names)
    if any(len(ends) != 2 or not ends[0] < ends[1] for ends in (form.bounds or {}).values()):
        refuse("has bounds that are not a lower and a higher end")
    if profile is not None and {len(part) for part in profile} != {len(names)}:
        refuse("has a profile that does not match its constants")
    if groups is not None:
        shared = set(groups.form.parameter_names)
        if not {each.constant for each in groups.spreads} <= shared <= names:
            refuse("has groups that do not match its constants")


class _Form:
    def write(self, value: Form) -> list[Any]:
        return FORMULA.write(Expression._from_tree(value.tree, (), value.names))

    def read(self, data: Any, context: FileState) -> Form:
        formula = FORMULA.read(data, context)
        return Form(formula._tree, formula._constant_names)


FORM = _Form()


class _NumberOrNumbers:
    def write(self, value: float | tuple[float, ...]) -> Any:
        return self._kind(value).write(value)

    def read(self, data: Any, context: FileState) -> Any:
        return self._kind(data).read(data, context)

    def _kind(self, value: object) -> Kind:
        return (
            ListOf(NUMBER)
            if isinstance(value, list | tuple)
            else INTEGER
            if type(value) is int
            else NUMBER
        )


def _parameters(likelihood: Likelihood) -> dict[str, Any]:
    return {
        each.name: vars(likelihood)[each.name]
        for each in fields(likelihood)
        if each.compare and each.name != "strata"
    }


def _likelihood(name: str, parameters: dict[str, Any]) -> Likelihood:
    kind = type(LIKELIHOODS[name]().widened())
    defaults = _parameters(kind())
    check_fields(parameters, defaults)
    parameters = {
        k: float(v) if (type(v), type(defaults[k])) == (int, float) else v
        for k, v in parameters.items()
    }
    if any(type(parameters[key]) is not type(default) for key, default in defaults.items()):
        refuse("has a list for a number, or a number for a list, among its family's parameters")
    try:
        return kind(**parameters)
    except ValueError:
        refuse("has family parameters of different lengths")


def _write_model(model: FittedModel) -> dict[str, Any]:
    return vars(model) | {
        "formula": model.form,
        "gives": "mean" if model.form.is_mean else "predictor",
        "family": model.likelihood.name,
        "family_parameters": _parameters(model.likelihood),
        "strata": [
            (name, _parameters(each)) for name, each in getattr(model.likelihood, "strata", ())
        ],
        "bounds": model.form.bounds or {},
    }


def _write(candidate: Candidate) -> dict[str, Any]:
    return _write_model(candidate.model) | {
        key: vars(candidate)[_ATTRIBUTES.get(key, key)] for key in _STANDING
    }


def _read_model(saved: dict[str, Any]) -> FittedModel:
    form = replace(
        saved["formula"], is_mean=saved["gives"] == "mean", bounds=saved["bounds"] or None
    )
    check_against(form, saved["profile"], groups := saved["groups"])
    saved["groups"] = groups and groups._replace(form=replace(groups.form, is_mean=form.is_mean))
    by_constant = (saved[key] for key in ("covariance_root", "units", "freedoms"))
    if any(each is not None and len(each) != form.count for each in by_constant):
        refuse("has figures that do not match its constants")
    if saved["scatter"] is not None and saved["scatter"].column not in (
        -1,
        *form.tree.used_columns,
    ):
        refuse("has a scatter that follows none of its columns")
    likelihood = _likelihood(saved["family"], saved["family_parameters"])
    if saved["strata"]:
        if "strata" not in likelihood.takes:
            refuse("has strata, which its family does not take")
        strata = ((name, _likelihood(likelihood.name, each)) for name, each in saved["strata"])
        likelihood = replace(likelihood, **{"strata": tuple(strata)})
    if not likelihood.can_read(form.tree):
        refuse("has a formula that does not match its family")
    return FittedModel(form, likelihood, **{key: saved[key] for key in _MODEL})


def _read(saved: dict[str, Any]) -> Candidate:
    model = _read_model(saved)
    if len(saved["short_constants"]) != model.form.count:
        refuse("has figures that do not match its constants")
    if len(saved["importances"]) != len(model.form.tree.used_columns):
        refuse("has importances that do not match its columns")
    return Candidate(model, **{_ATTRIBUTES.get(key, key): saved[key] for key in _STANDING})


_MODEL: dict[str, Kind] = {
    "covariance_root": _MATRIX,
    **dict.fromkeys(("freedom", "between", "p_value"), NUMBER),
    "freedoms": Nullable(array_of(NUMBER)),
    "profile": Nullable(PROFILE),
    "groups": Nullable(record(GroupSummary, formula=FORM, constants=ListOf(_SPREAD))),
    "units": Nullable(ListOf(TEXT)),
    "scatter": Nullable(_SCATTER),
    "allows_for": TEXT,
    "separation": Nullable(_SEPARATION),
}
_FITTED: dict[str, Kind] = {
    "formula": FORM,
    "gives": OneOf("mean", "predictor"),
    "family": OneOf(*LIKELIHOODS),
    "family_parameters": DictOf(_NumberOrNumbers()),
    "strata": ListOf(
        record(lambda *parts: parts, label=TEXT, family_parameters=DictOf(_NumberOrNumbers()))
    ),
    "bounds": DictOf(ListOf(NUMBER)),
    **_MODEL,
}
_STANDING: dict[str, Kind] = {
    "estimates": Nullable(Codec(_FITTED, _write_model, _read_model)),
    "statistics": DictOf(NUMBER),
    "nested_p_value": NUMBER,
    **dict.fromkeys(("short_constants", "importances"), array_of(FINITE)),
    **dict.fromkeys(("origin", "guess", "objection"), TEXT),
    "notes": ListOf(_NOTE),
    **dict.fromkeys(("found", "tied", "shrunken"), FLAG),
    "outliers": ListOf(INTEGER),
    **dict.fromkeys(("error", "h", "bound", "score", "weight", "noise"), NUMBER),
    "reduced_chi_square": Nullable(NUMBER),
}
_ATTRIBUTES = {
    "short_constants": "short_parameters",
    "nested_p_value": "p_value",
    "found": "is_found",
    "shrunken": "is_shrunken",
}
CANDIDATE = Codec(_FITTED | _STANDING, _write, _read)


def _smooth(saved: dict[str, Any]) -> Smooth:
    columns, curved = (np.array(saved[key], np.int64) for key in ("inputs", "curved"))
    scales, ripples, count = saved["scales"], saved["ripples"], len(columns)
    places = np.r_[curved, saved["paired"] - 1].clip(-1)
    if (
        scales.shape != (6, count)
        or len(ripples) != count + 1
        or places.max() >= count
        or min(curved, default=0) < 0
        or saved["paired"] < 0
    ):
        refuse("has a basis that does not match its inputs")
    basis = Basis(columns, scales, curved, saved["paired"], ripples)
    if len(saved["weights"]) != sum(basis.sizes):
        refuse("has weights that do not match its basis")
    return Smooth(basis, saved["weights"], saved["level"], saved["unit"], saved["ceiling"])


_SMOOTH = Codec(
    {
        "inputs": ListOf(_INPUT),
        "curved": ListOf(INTEGER),
        "paired": INTEGER,
        "scales": _MATRIX,
        "ripples": _MATRIX,
        "weights": array_of(FINITE),
        **dict.fromkeys(("level", "unit", "ceiling"), NUMBER),
    },
    lambda smooth: vars(smooth) | vars(smooth.basis) | {"inputs": smooth.basis.columns},
    _smooth,
)


def _average(saved: dict[str, Any]) -> Average:
    weights, trees = saved["weights"], tuple(form.tree for form in saved["predictors"])
    if not 0 < len(trees) + len(saved["references"]) == len(weights) or not 0 < weights.min() <= 1:
        refuse("must have a positive weight for each of its members")
    return Average(trees, weights, saved["reach"], saved["references"])


AVERAGE = Codec(
    {
        "predictors": ListOf(FORM),
        "weights": array_of(FINITE),
        "reach": NUMBER,
        "references": ListOf(_SMOOTH),
    },
    lambda average: {
        "predictors": map(Form, average.predictors),
        "weights": average.weights,
        "reach": average.reach,
        "references": average.references,
    },
    _average,
)


def _cohort(columns: tuple[int, ...], *figures: Floats) -> Cohort:
    landmarks, means, deviations, correlations = figures
    count = len(columns)
    is_whole = landmarks.shape == (len(LANDMARKS), count) and len(means) == len(deviations) == count
    if (
        not is_whole
        or correlations.shape not in ((count, count), (0, 0))
        or list(columns) != sorted(set(columns))
        or not np.all(np.abs(correlations) < 2)
    ):
        refuse("has figures that do not match its inputs")
    return Cohort(np.array(columns, np.int64), *figures)


COHORT = Nullable(
    record(
        _cohort,
        inputs=ListOf(_INPUT),
        quantiles=_MATRIX,
        means=array_of(FINITE),
        deviations=array_of(FINITE),
        correlations=_MATRIX,
    )
)
