"""Checking a user's own formulas and template, with their `functions`, `bounds` and `start`."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.limits import MAX_CONSTANTS
from fewterms._common.settings import SettingError, must_be
from fewterms._common.wording import first_few
from fewterms._expression.own_formulas import (
    CURVES,
    Definition,
    FormulaReader,
    HoleCall,
    read_definitions,
    read_template,
)
from fewterms._expression.parsing import suggestion
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.form import Form
from fewterms._search.given import OwnForm


def read_forms(
    texts: Sequence[str],
    encoding: Encoding,
    definitions: Sequence[Definition],
    bounds: object,
    template: OwnForm | None = None,
) -> list[OwnForm]:
    """A bound holds for the constant of that name in every formula. Equal ends fix it."""
    reader, forms = FormulaReader(encoding, definitions), []
    for text in dict.fromkeys(texts):
        tree, names, by = reader.read(text)
        if not len(tree.used_columns) and not by:
            _check_meant_as_constant(text, names, encoding)
        if len(set(names)) > MAX_CONSTANTS:
            raise ValueError(f"A formula may have at most {MAX_CONSTANTS} free constants.")
        forms.append(OwnForm(text, Form(tree, names, is_mean=True), by))
    forms += [template] if template else []
    limits = _check_bounds(bounds, constant_names(forms))
    fixed = {name: lower for name, (lower, upper) in limits.items() if lower == upper}
    return [
        OwnForm(
            text, _bounded(form.holding(fixed), limits), {k: by[k] for k in by if k not in fixed}
        )
        for text, form, by in forms
    ]


def constant_names(forms: Sequence[OwnForm]) -> list[str]:
    return list(dict.fromkeys(name for each in forms for name in each.form.parameter_names))


def check_start(start: object, forms: Sequence[OwnForm]) -> dict[str, float]:
    values = _by_constant("start", start, constant_names(forms), "{'k': 0.1}")
    for name, value in values.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise SettingError("{start} gives {} the value {!r}, which is no number.", name, value)
        for own in forms:
            lower, upper = (own.form.bounds or {}).get(name, (-math.inf, math.inf))
            if not lower <= float(value) <= upper:
                template = "{start} puts {} at {}, outside its {bounds} of {:g} to {:g}."
                raise SettingError(template, name, value, lower, upper)
    return {name: float(value) for name, value in values.items()}


def _check_meant_as_constant(text: str, names: Sequence[str], encoding: Encoding) -> None:
    """A lone `c` is a fair rival to other formulas. A misspelt curve or column is not."""
    if len(set(names)) > 1:
        columns = first_few([column.name for column in encoding.columns], 10)
        raise ValueError(f"The formula {text!r} uses no column. They are named {columns}.")
    if [text.strip()] == list(names) and (hint := suggestion(names[0], CURVES)):
        raise ValueError(f"No curve is named {names[0]!r}.{hint}")


def _bounded(form: Form, limits: Mapping[str, tuple[float, float]]) -> Form:
    return replace(form, bounds={k: limits[k] for k in form.parameter_names if k in limits} or None)


def _check_bounds(bounds: object, names: Collection[str]) -> dict[str, tuple[float, float]]:
    limits = {}
    for name, ends in _by_constant("bounds", bounds, names, "{'k': (0, None)}").items():
        pair = list(ends) if isinstance(ends, Collection) else []
        if len(pair) != 2 or not all(e is None or (isinstance(e, Real) and e == e) for e in pair):
            template = "{bounds} gives {} the ends {!r}. Give two numbers, or None for no limit."
            raise SettingError(template, name, ends)
        lower = -math.inf if pair[0] is None else float(pair[0])
        upper = math.inf if pair[1] is None else float(pair[1])
        if lower > upper or lower == math.inf or upper == -math.inf:
            template = "{bounds} leaves {} no value: it cannot be at least {:g} and at most {:g}."
            raise SettingError(template, name, lower, upper)
        limits[name] = lower, upper
    return limits


def _by_constant(
    setting: str, given: object, names: Collection[str], like: str
) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise must_be(setting, f"a dict such as {like}", given)
    for name in given:
        if name not in names:
            known = f" The constants are {first_few(list(names), 20)}." if names else ""
            template = "{" + setting + "} names {!r}, which is no free constant of your formulas.{}"
            raise SettingError(template, name, suggestion(str(name), names) or known)
    return given


def read_template_form(
    settings: Mapping[str, Any], encoding: Encoding, X: Floats
) -> tuple[OwnForm, tuple[HoleCall, ...]]:
    """Its form reads the calls of the holes as further columns."""
    if not isinstance(text := settings["template"], str):
        raise must_be("template", "a formula such as 'f(T)*s/(s + g(i))'", text)
    reader = FormulaReader(encoding, read_definitions(settings["functions"]))
    tree, names, calls = read_template(text, reader)
    if not np.isin(VARIABLE + X.shape[1] + np.arange(max(len(calls), 1)), tree.codes).all():
        problem = "drops the value of an" if calls else "has no"
        template = (
            "{template} {!r} {} unknown function. To fit it as it is, give it as a {formula}."
        )
        raise SettingError(template, text, problem)
    if any(name.endswith("]") for name in names):
        raise SettingError("In {template}, write no [groups]: {by} finds which constants differ.")
    if len(set(names)) > MAX_CONSTANTS:
        raise SettingError("{template} may have at most {} free constants.", MAX_CONSTANTS)
    if tree.size > settings["max_size"]:
        template = (
            "{template} has size {:,} before its holes are filled, over the {max_size} of {}."
        )
        raise SettingError(template, tree.size, settings["max_size"])
    for hole, arguments in calls:
        values = np.array([numpy_values(each, X) for each in arguments])
        for row in np.flatnonzero(~np.isfinite(values).all(axis=0))[:1]:
            template = "{template} cannot hold: an argument of {} is undefined in row {}."
            raise SettingError(template, hole, row)
    return OwnForm(text, Form(tree, names, is_mean=True), {}), calls
