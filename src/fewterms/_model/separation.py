"""Fits in which some outcomes are predicted perfectly, or all but, and constants run off."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE, Operator
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import (
    JeffreysPrior,
    Linear,
    NormalPrior,
    Optimum,
    Prior,
    SpreadPrior,
    minimise,
)
from fewterms._model.form import Form, linear_parameters
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations

# Under separation the loss levels off, but Newton's steps go on moving some predictors by about 1.
_STILL_MOVING = 0.1
# An estimate that is biased by this many standard errors has an interval that covers 92%, not 95%.
_LARGE_BIAS = 0.5
# Rows whose predictors lie this far apart differ in their odds by a factor of 20,000.
_WIDE_APART = 10.0
# Of a standardised coefficient inside a link: it all but rules out a change of more than 5.
_WEAK_DEVIATION = 2.5


class Separation(NamedTuple):
    columns: tuple[int, ...]  # encoded ones, which separate the rows alone or else together
    is_complete: bool
    is_firths: bool  # whether the remedy is Firth's penalty, or a weak ridge


def weak_ridge(
    columns: int, data: Observations, likelihood: Likelihood, precision: float = _WEAK_DEVIATION**-2
) -> NormalPrior | None:
    """For this many standardised columns, of which the first is the intercept.

    None for a family whose fits stay finite without one.
    """
    is_slope = np.arange(columns).repeat(likelihood.contrasts(data).shape[1]) > 0
    return NormalPrior(np.where(is_slope, precision, 0.0)) if likelihood.can_separate else None


def spread_prior(likelihood: Likelihood, information: float) -> SpreadPrior | None:
    """The same for any formula. `information` is that of one observation about its predictor."""
    return SpreadPrior(information) if likelihood.can_separate else None


def treat_separation(
    form: Form, fit: Optimum, data: Observations, sources: Ints
) -> tuple[Separation, Prior, Floats] | None:
    """What separates the rows, if anything; a prior that keeps the fit finite; and a start.

    It treats the coefficients of the predictor's terms. `sources` has the table's column for each
    encoded one, so that a category's levels are judged together.
    """
    likelihood = fit.likelihood
    if likelihood.has_scale or fit.loss == np.inf:
        return None
    predictor = replace(form, tree=form.predictor_tree(likelihood))
    is_linear, columns = linear_parameters(predictor), _term_columns(predictor)
    if not (is_slope := is_linear & (columns >= 0)).any():
        return None
    curvature, terms = fit.curvature(data), np.where(is_slope, sources[columns], -1)
    is_firths = bool(likelihood.cumulant and is_linear.all())
    spreads = _spreads(fit.slopes, data)
    prior: Prior = NormalPrior((is_slope * spreads / _WEAK_DEVIATION) ** 2)
    if is_firths:
        prior = JeffreysPrior(
            Curvature.of_least_squares(fit.slopes, data.weights, is_precise=True).root
        )
    if is_complete := _is_separated(fit, data):
        moves = np.abs(_next_step(fit, data)) * spreads * is_slope
        drifting = np.unique(terms[is_slope & (moves >= 1e-3 * moves.max())])
        alone = [
            at for at in drifting if _separates(fit, is_linear & np.isin(terms, [-1, at]), data)
        ]
        is_named = np.isin(terms, alone or drifting)
    else:
        biases = np.abs(curvature.root @ (prior.gradient(fit, data) @ curvature.root))
        is_named = is_slope & (biases > _LARGE_BIAS * standard_errors(curvature.root))
        if not (is_named.any() and np.ptp(fit.eta) > _WIDE_APART):
            return None
    start = np.where(is_linear, 0.0, fit.parameters)
    for place in np.flatnonzero(is_linear & (fit.slopes == 1).all(axis=0))[:1]:
        start[place] = likelihood.constant(data)
    found = Separation(tuple(np.unique(columns[is_named]).tolist()), is_complete, is_firths)
    return found, prior, start


def _term_columns(form: Form) -> Ints:
    """For each parameter, the first column of what it multiplies, or -1."""
    columns, owners = np.full(form.count, -1), iter(form.owners.tolist())

    def leaf(node: int) -> tuple[list[int], list[int]]:
        code = int(form.tree.codes[node])
        return [next(owners)] if code == CONSTANT else [], [
            code - VARIABLE
        ] if code >= VARIABLE else []

    def branch(
        operator: Operator, parts: list[tuple[list[int], list[int]]]
    ) -> tuple[list[int], list[int]]:
        factors, read = ([at for part in parts for at in part[side]] for side in (0, 1))
        if read and operator.name in ("mul", "div"):
            columns[factors], factors = read[0], []
        return [] if operator.name in ("add", "sub") else factors, read[:1]

    fold(form.tree, leaf, branch)
    return columns


def _spreads(slopes: Floats, data: Observations) -> Floats:
    """Each parameter's standard deviation over the rows, on the predictor that it moves."""
    slopes = slopes.reshape(-1, len(data.y), slopes.shape[1]).sum(axis=0)
    sizes = np.abs(slopes).max(axis=0, initial=1e-300)
    centred = slopes / sizes - data.relative_weights @ (slopes / sizes)
    return sizes * np.sqrt(data.relative_weights @ centred**2)


def _separates(fit: Optimum, is_kept: Bools, data: Observations) -> bool:
    start = np.zeros(np.count_nonzero(is_kept))
    alone = minimise(Linear(fit.slopes[:, is_kept]), start, data, fit.likelihood.within_groups)
    return _is_separated(alone, data)


def _next_step(fit: Optimum, data: Observations) -> Floats:
    root = fit.covariance_root(data)
    return root @ (fit.likelihood.expand(fit.eta, data).scores @ (fit.slopes @ root))


def _is_separated(fit: Optimum, data: Observations) -> bool:
    """A direction that has lost all its information has run off too."""
    level = np.zeros(len(fit.eta))
    possible = Curvature.of(
        fit.slopes, fit.likelihood.within_groups.fitted_to(level, data).expand(level, data)
    )
    has_run_off = fit.covariance_root(data).shape[1] < len(possible.eigenvalues)
    moves = fit.slopes @ _next_step(fit, data)
    return bool(
        (has_run_off and np.ptp(fit.eta) > _WIDE_APART) or np.abs(moves).max() > _STILL_MOVING
    )
