"""Checking `template` against a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.limits import MAX_CONSTANTS
from fewterms._common.settings import SettingError, must_be
from fewterms._estimators.checks.own_settings import OwnForm
from fewterms._expression.own_formulas import FormulaReader, read_definitions
from fewterms._expression.templates import HoleCall, read_template
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.form import Form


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
