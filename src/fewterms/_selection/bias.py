"""Intervals that allow for a column's having been selected."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.fitted import FittedModel
from fewterms._model.profiles import LEVELS
from fewterms._selection.problem import EFFECT_VARIANCE
from fewterms._terms.shapes import Terms

_EFFECTS = np.linspace(-4.0, 16.0, 801)  # in standard errors


class Selected(NamedTuple):
    inputs: Ints  # the selected encoded columns that vary, the most important first
    is_forced: Bools  # of every encoded column
    importances: Floats  # likewise


def after_selection(
    model: FittedModel, terms: Terms, selected: Selected, sources: Ints, rows: float
) -> FittedModel:
    """With intervals that hold given that each column was selected (Weinstein and others, 2013).

    That is for a column with one straight term. If it may well not belong, its interval reaches 0.
    The end away from 0 is never drawn in, since the cut is only roughly known.
    """
    inputs, values, errors = terms.inputs, model.form.parameters, model.standard_errors
    is_lone = np.isin(inputs, selected.inputs) & ~selected.is_forced[inputs]
    is_lone &= np.bincount(sources)[sources[inputs]] == 1
    is_lone &= ~np.isin(inputs, [at for shape in terms.shapes for at in shape.inputs])
    if model.profile is None or len(values) != 1 + terms.size or not is_lone.any():
        return model
    # Where a term's evidence pays for its coefficient, and for being one of so many.
    cut = np.sqrt(
        np.log1p(rows * EFFECT_VARIANCE) + 2 * np.log(max(len(sources) / len(inputs) - 1, 1))
    )
    reaches = model.profile.reaches.copy()
    widening = model.quantiles(LEVELS) / ndtri((1 + LEVELS) / 2)
    for place in 1 + np.flatnonzero(is_lone):
        size, inner = abs(values[place]), int(values[place] < 0)
        for level, unit in enumerate(errors[place] * widening[place]):
            if unit > 0 and (z := size / unit) < _EFFECTS[-1] / 2 and model.separation is None:
                low, high = _given_selected(z, min(cut, z), LEVELS[level])
                reaches[place, [inner, 1 - inner], level] = (
                    (z - low) * unit,
                    max((high - z) * unit, reaches[place, 1 - inner, level]),
                )
            if selected.importances[inputs[place - 1]] < LEVELS[level]:
                reaches[place, inner, level] = max(reaches[place, inner, level], size)
    return replace(model, profile=model.profile._replace(reaches=reaches))


def _given_selected(z: float, cut: float, level: float) -> Floats:
    """The ends for a normal mean, from an estimate `z` that is seen only past `cut` from 0."""
    above = ndtr(_EFFECTS - z) / (ndtr(_EFFECTS - cut) + ndtr(-_EFFECTS - cut))
    return np.interp([(1 - level) / 2, (1 + level) / 2], above, _EFFECTS)
