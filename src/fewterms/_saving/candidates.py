"""A fitted model in a saved file. The file's keys are spelled out here, and nowhere else."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fewterms._formula import Expression
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.likelihoods import LIKELIHOODS, Likelihood
from fewterms._model.profiles import LEVELS, Profile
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

_SPREAD = Codec(
    {"constant": TEXT, "column": COLUMN_NAME, "spread": NUMBER, "p_value": NUMBER, "pooled": FLAG},
    lambda each: {
        "constant": each.constant,
        "column": each.column,
        "spread": each.deviation,
        "p_value": each.p_value,
        "pooled": each.is_pooled,
    },
    lambda saved: Spread(
        saved["constant"], saved["column"], saved["spread"], saved["p_value"], saved["pooled"]
    ),
)


def groups_of(form: Kind) -> Codec:
    return Codec(
        {"formula": form, "constants": ListOf(_SPREAD)},
        lambda groups: {"formula": groups.form, "constants": groups.spreads},
        lambda saved: GroupSummary(saved["formula"], saved["constants"]),
    )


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


class _NumberOrNumbers:
    def write(self, value: float | tuple[float, ...]) -> Any:
        return ListOf(NUMBER).write(value) if isinstance(value, tuple) else NUMBER.write(value)

    def read(self, data: Any, context: FileState) -> Any:
        return (ListOf(NUMBER) if isinstance(data, list) else NUMBER).read(data, context)


def _likelihood(name: str, parameters: dict[str, Any]) -> Likelihood:
    defaults = asdict(LIKELIHOODS[name]())
    check_fields(parameters, defaults)
    if any(type(parameters[key]) is not type(default) for key, default in defaults.items()):
        refuse("has a list for a number, or a number for a list, among its family's parameters")
    try:
        return LIKELIHOODS[name](**parameters)
    except ValueError:
        refuse("has family parameters of different lengths")


def _write(candidate: Candidate) -> dict[str, Any]:
    model = candidate.model
    return {
        "formula": model.form,
        "gives": "mean" if model.form.is_mean else "predictor",
        "family": model.likelihood.name,
        "family_parameters": asdict(model.likelihood),
        "covariance_root": model.covariance_root,
        "freedom": model.freedom,
        "bounds": model.form.bounds or {},
        "profile": model.profile,
        "groups": model.groups,
        "units": model.units,
        "short_constants": candidate.short_parameters,
        "importances": candidate.importances,
        "origin": candidate.origin,
        "guess": candidate.guess,
        "objection": candidate.objection,
        "notes": candidate.notes,
        "tied": candidate.tied,
        "weight": candidate.weight,
        "shrunken": candidate.is_shrunken,
        "outliers": candidate.outliers,
        "error": candidate.error,
        "h": candidate.h,
        "bound": candidate.bound,
        "score": candidate.score,
        "noise": candidate.noise,
        "reduced_chi_square": candidate.reduced_chi_square,
    }


def _read(saved: dict[str, Any]) -> Candidate:
    form = replace(
        saved["formula"], is_mean=saved["gives"] == "mean", bounds=saved["bounds"] or None
    )
    check_against(form, saved["profile"], groups := saved["groups"])
    groups = groups and groups._replace(form=replace(groups.form, is_mean=form.is_mean))
    if not len(saved["short_constants"]) == len(saved["covariance_root"]) == len(set(form.owners)):
        refuse("has figures that do not match its constants")
    if saved["units"] is not None and len(saved["units"]) != len(saved["short_constants"]):
        refuse("has units that do not match its constants")
    if len(saved["importances"]) != len(form.tree.used_columns):
        refuse("has importances that do not match its columns")
    likelihood = _likelihood(saved["family"], saved["family_parameters"])
    return Candidate(
        model=FittedModel(
            form,
            likelihood,
            saved["covariance_root"],
            saved["freedom"],
            saved["profile"],
            groups,
            saved["units"],
        ),
        short_parameters=saved["short_constants"],
        importances=saved["importances"],
        origin=saved["origin"],
        guess=saved["guess"],
        objection=saved["objection"],
        notes=saved["notes"],
        tied=saved["tied"],
        weight=saved["weight"],
        is_shrunken=saved["shrunken"],
        outliers=saved["outliers"],
        error=saved["error"],
        h=saved["h"],
        bound=saved["bound"],
        score=saved["score"],
        noise=saved["noise"],
        reduced_chi_square=saved["reduced_chi_square"],
    )


CANDIDATE = Codec(
    {
        "formula": _Form(),
        "gives": OneOf("mean", "predictor"),
        "family": OneOf(*LIKELIHOODS),
        "family_parameters": DictOf(_NumberOrNumbers()),
        "covariance_root": ListOf(array_of(NUMBER), container=matrix),
        **dict.fromkeys(("short_constants", "importances"), array_of(FINITE)),
        **dict.fromkeys(("origin", "guess", "objection"), TEXT),
        "notes": ListOf(TEXT),
        "units": Nullable(ListOf(TEXT)),
        "bounds": DictOf(ListOf(NUMBER)),
        "profile": Nullable(PROFILE),
        "groups": Nullable(groups_of(_Form())),
        **dict.fromkeys(("tied", "shrunken"), FLAG),
        "outliers": ListOf(INTEGER),
        **dict.fromkeys(("freedom", "error", "h", "bound", "score", "weight", "noise"), NUMBER),
        "reduced_chi_square": Nullable(NUMBER),
    },
    _write,
    _read,
)


def _average(saved: dict[str, Any]) -> Average:
    weights = saved["weights"]
    if not 0 < len(saved["predictors"]) == len(weights) or not 0 < weights.min() <= 1:
        refuse("must have a positive weight for each of its predictors")
    return Average(tuple(form.tree for form in saved["predictors"]), weights, saved["reach"])


AVERAGE = Codec(
    {"predictors": ListOf(_Form()), "weights": array_of(FINITE), "reach": NUMBER},
    lambda average: {
        "predictors": map(Form, average.predictors),
        "weights": average.weights,
        "reach": average.reach,
    },
    _average,
)
