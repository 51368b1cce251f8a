"""The model refitted on the selected columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import standard_errors, weighted_gram
from fewterms._model.fitting import Optimum, Prior
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._selection import separation
from fewterms._selection.linear_model import Estimates, RefittedModel, present, term_names
from fewterms._selection.overdispersion import dispersion_of, widened
from fewterms._selection.profiles import profile_interval
from fewterms._selection.random_intercept import freedoms
from fewterms._selection.regression import (
    fit_columns,
    group_variance,
    row_information,
    within_groups,
)
from fewterms._selection.terms import StandardModel
from fewterms._terms.columns import orthonormalise, standardise
from fewterms._terms.shapes import Terms

_MAX_TERMS = 2000
UPPER_TAIL = 0.975
# Rows times the cube of the parameters. Past this, only the separating terms are profiled.
_PROFILING_BUDGET = 2e7
_SELECTED_ON_THE_SAME_ROWS = (
    "The 95% intervals ignore that the columns were selected on the same rows, so they are too "
    "narrow, and the effects may be overstated."
)


class RefitTask(NamedTuple):
    """A user's checked rows, with what is needed to name things."""

    data: Observations
    likelihood: Likelihood
    classes: tuple[Any, ...]
    encoding: Encoding
    notes: tuple[str, ...]  # on what the rows lack


class Refit(NamedTuple):
    model: RefittedModel
    terms: Terms
    scores: Floats  # of each row: its residual, on the scale of the likelihood


def refit(outcome: RefitTask, wanted: Terms) -> Refit:
    """Of terms that repeat one another, the first stays."""
    raw, likelihood, classes, encoding, _ = outcome
    kept = _independent(wanted, raw)
    model = StandardModel.of(wanted.take(kept), raw, likelihood)
    data, sources = model.data, encoding.sources[model.terms.first_inputs]
    fit, prior = fit_columns(data.X, data, widened(likelihood)), None
    remedy = separation.remedy(likelihood, fit, data)
    found = separation.diagnose(fit, data, sources, remedy) if remedy else None
    if remedy and found:
        fit, prior = fit_columns(data.X, data, widened(likelihood), prior=remedy), remedy
    estimates = _estimates(model, fit, prior, np.isin(sources, found.sources if found else ()))

    separated = tuple(encoding.columns[at].name for at in found.sources) if found else ()
    names = term_names(wanted, encoding)
    notes = [_SELECTED_ON_THE_SAME_ROWS] if len(kept) else []
    notes += [separation.describe(found, separated, remedy)] if remedy and found else []
    notes += _on_omitted([names[at] for at in np.setdiff1d(np.arange(wanted.size), kept)[:10]])
    notes += [*_on_noise(fit, data), *outcome.notes]
    family = with_baseline(within_groups(fit.likelihood), model, estimates.values, raw)
    presented = present(model, estimates, family, classes, encoding, tuple(notes), separated)
    scores = within_groups(fit.likelihood).expand(fit.eta, data).scores
    return Refit(presented, model.terms, scores[-len(data.y) :] / data.weights)


def with_baseline(
    likelihood: Likelihood, model: StandardModel, coefficients: Floats, raw: Observations
) -> Likelihood:
    if likelihood.has_intercept:
        return likelihood
    eta = coefficients @ model.terms.values(raw.X)
    return likelihood.with_baseline(eta, np.zeros((len(eta), 0)), raw)


def _independent(wanted: Terms, raw: Observations) -> Ints:
    """The places of the terms that add something to those before them."""
    room = min(_MAX_TERMS, len(raw.y) - 1)
    inputs = wanted.inputs[:room]
    columns = Terms(inputs, wanted.shapes[: room - len(inputs)]).values(raw.X)[1:]
    if not len(columns):
        return np.zeros(0, dtype=np.int64)
    standardise(columns, raw.weights)
    sizes, axes = np.linalg.eigh(weighted_gram(columns.T, raw.weights / raw.count))
    # These short vectors have the same correlations as the long columns.
    root = axes * np.sqrt(sizes.clip(min=0) * len(sizes))
    return np.flatnonzero(orthonormalise(root, np.ones(len(sizes))))


def _estimates(
    model: StandardModel, fit: Optimum, prior: Prior | None, is_separating: np.ndarray
) -> Estimates:
    data, values = model.data, model.in_users_units(fit.parameters)
    root = separation.covariance_root(fit, data, prior)
    errors, family = standard_errors(model.to_users @ root), within_groups(fit.likelihood)
    reach = np.full(len(values), ndtri(UPPER_TAIL))
    freedom = data.count - data.X.shape[1]
    if data.row_groups is not None:
        reach = stdtrit(freedoms(fit, data, model.to_users), UPPER_TAIL)
    elif family.has_scale or dispersion_of(family) > 1:
        reach[:] = stdtrit(freedom, UPPER_TAIL)
    errors = errors * np.nan if family.has_scale and freedom <= 0 else errors
    lower, upper = values - reach * errors, values + reach * errors
    if prior is not None:
        is_affordable = fit.slopes.size * len(values) ** 2 <= _PROFILING_BUDGET
        is_profiled = np.r_[False, is_separating].repeat(len(values) // data.X.shape[1])
        for at in np.flatnonzero((is_profiled | is_affordable) & (errors > 0)):
            ends = profile_interval(fit, data, prior, root, model.to_users[at], reach[at])
            lower[at], upper[at] = ends
    return Estimates(values, errors, lower, upper)


def _on_omitted(names: list[str]) -> list[str]:
    sentence = (
        "Some selected columns have no term, because the rows cannot tell them from the other "
        f"terms: {', '.join(map(repr, names))}."
    )
    return [sentence] if names else []


def _on_noise(fit: Optimum, data: Observations) -> list[str]:
    family = within_groups(fit.likelihood)
    notes = [family.describe_noise()]
    if (dispersion := dispersion_of(family)) > 1:
        notes.append(
            f"The target varies {dispersion:.1f} times as much as the family allows. The selection "
            "and the intervals allow for that; the negative binomial family would model it."
        )
    if data.row_groups is not None:
        share = group_variance(fit.likelihood) * row_information(fit, data)
        notes.append(
            f"Each group of rows has an intercept of its own, and these make up {share:.0%} of the "
            "unexplained variance. The formula is that of a typical group."
        )
    return [note for note in notes if note]
