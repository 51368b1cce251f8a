"""What selection does to a refitted model's estimates, and the remedies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.fitted import FittedModel
from fewterms._model.mixed import RandomIntercept
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS
from fewterms._model.residuals import whitened_residuals
from fewterms._selection.problem import EFFECT_VARIANCE
from fewterms._selection.thresholds import MIN_CORRELATION
from fewterms._terms.shapes import Terms

# Maldonado and Greenland (1993): a test of confounding has to be this lenient.
_ASSOCIATED = 0.2
_NEGLIGIBLE_BIAS, _NEGLIGIBLE_VARIANCE = 1 / 3, 0.15  # in standard errors; as a share
_ONCE_BEGUN = 0.3  # of those
_ROWS_A_CONFOUNDER = 10
_EFFECTS = np.linspace(-4.0, 16.0, 801)  # in standard errors


class Selected(NamedTuple):
    inputs: Ints  # the selected encoded columns that vary, the most important first
    is_forced: Bools  # of every encoded column
    importances: Floats  # likewise


def confounders(
    model: FittedModel, terms: Terms, is_forced: Bools, data: Observations, sources: Ints
) -> Ints:
    """The other encoded columns that the forced ones' estimates depend on.

    Those that go with a forced column are tried, as in double selection (Belloni, Chernozhukov and
    Hansen, 2014). Of these, as few are kept as give the estimates that all of them would.
    """
    forced = 1 + np.flatnonzero(is_forced[terms.inputs])
    others = np.setdiff1d(np.flatnonzero(np.ptp(data.X, axis=0)), terms.inputs)
    if not (len(forced) and len(others)):
        return others[:0]
    likelihood = (
        RandomIntercept(model.likelihood, model.between) if model.between else model.likelihood
    )
    eta, own = model.form.values(data.X, model.likelihood), terms.values(data.X).T
    quadratic, each = likelihood.expand(eta, data), len(eta) // len(data.y)

    def whitened(columns: Floats) -> Floats:
        """Of several predictors, the last stands for all."""
        return quadratic.whitened(np.tile(columns, (each, 1)))[-len(data.y) :]

    rest = np.linalg.qr(whitened(np.delete(own, forced, axis=1))).Q
    treated, tried = (
        x - rest @ (rest.T @ x) for x in map(whitened, (own[:, forced], data.X[:, others]))
    )
    residuals = whitened_residuals(quadratic)[-len(data.y) :]
    treated, tried = (x / np.linalg.norm(x, axis=0).clip(1e-300) for x in (treated, tried))
    likeness = np.abs(treated.T @ tried).max(axis=0)
    room = int(likelihood.effective_rows(data) / _ROWS_A_CONFOUNDER)
    pool = np.argsort(-likeness.round(9), kind="stable")[:room]
    pool = pool[
        (likeness[pool] * data.count**0.5 > ndtri(1 - _ASSOCIATED / 2))
        & (likeness[pool] < MIN_CORRELATION)
    ]

    def estimates(added: list[int]) -> tuple[Floats, Floats]:
        inverse = np.linalg.pinv(np.c_[treated, tried[:, added]])[: len(forced)]
        return inverse @ residuals, np.sum(inverse**2, axis=1)

    (full, variances), kept = estimates(pool.tolist()), list[int]()

    def gap(added: list[int]) -> float:
        own, spread = estimates(added)
        bias = np.abs(own - full) / variances**0.5 / _NEGLIGIBLE_BIAS
        return float(np.hypot(bias, (1 - spread / variances) / _NEGLIGIBLE_VARIANCE).max())

    # Once there is confounding, what is left of it would always lie on one side.
    while len(kept) < len(pool) and gap(kept) > (_ONCE_BEGUN if kept else 1):
        kept.append(min(set(pool.tolist()) - set(kept), key=lambda at: gap([*kept, at])))
    return others[np.isin(sources[others], sources[others[kept]])]


def after_selection(
    model: FittedModel, terms: Terms, selected: Selected, sources: Ints, rows: float
) -> FittedModel:
    """With intervals that hold given that each column was selected (Weinstein and others, 2013).

    That is for a column with one straight term. If it may well not belong, its interval reaches 0.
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
    reaches, widening = (
        model.profile.reaches.copy(),
        model.quantiles(LEVELS) / ndtri((1 + LEVELS) / 2),
    )
    for place in 1 + np.flatnonzero(is_lone):
        size, inner = abs(values[place]), int(values[place] < 0)
        for level, unit in enumerate(errors[place] * widening[place]):
            if unit > 0 and (z := size / unit) < _EFFECTS[-1] / 2 and model.separation is None:
                low, high = _given_selected(z, min(cut, z), LEVELS[level])
                reaches[place, [inner, 1 - inner], level] = (
                    (z - low) * unit,
                    max(high - z, 0) * unit,
                )
            if selected.importances[inputs[place - 1]] < LEVELS[level]:
                reaches[place, inner, level] = max(reaches[place, inner, level], size)
    return replace(model, profile=model.profile._replace(reaches=reaches))


def _given_selected(z: float, cut: float, level: float) -> Floats:
    """The ends for a normal mean, from an estimate `z` that is seen only past `cut` from 0."""
    above = ndtr(_EFFECTS - z) / (ndtr(_EFFECTS - cut) + ndtr(-_EFFECTS - cut))
    return np.interp([(1 - level) / 2, (1 + level) / 2], above, _EFFECTS)
