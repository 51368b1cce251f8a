"""From a form and its rows to the one `FittedModel`, whichever route proposed the form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.values import numpy_values
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.evidence import against_constant
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import (
    FINAL,
    NO_STEPS,
    ROUGH,
    Effort,
    Linear,
    Predictor,
    calibrated,
    minimise,
)
from fewterms._model.form import Form, FormOnRows, anchored, linear_parameters, with_fixed_terms
from fewterms._model.groups.layout import GroupSummary
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.mixed import RandomIntercept, with_groups
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, MOST_TRACED, Peak, Profile, Tracing, profile
from fewterms._model.robust import (
    Sandwich,
    Scatter,
    allow_for_noise,
    clustered,
    is_rounding,
)
from fewterms._model.separation import Separation, treat_separation
from fewterms._model.standards import SIGNIFICANT
from fewterms._model.thresholds import with_thresholds

_MOST_ROWS_TO_PROFILE = 4096  # with more, a profile is nearly the parabola of the standard error
_LEVEL_TOO = 1e-8  # a smaller part of a constant that the linear terms cannot make is none


class Solution(NamedTuple):
    """An optimum, with the errors that its likelihood gives it."""

    form: Form
    likelihood: Likelihood  # calibrated, and with any random intercept
    eta: Floats
    root: Floats  # of the parameters' covariance
    flat: Floats
    directions: Floats  # [row, k]: the predictor's moves along the root's columns
    rank: float
    freedoms: Floats | None = None  # of a parameter that rests on fewer than the rows; else inf
    groups: GroupSummary | None = None
    separation: Separation | None = None


def fit(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    *,
    is_final: bool = False,
    tracing: Tracing = Tracing.ALWAYS,
    sources: Ints | None = None,
) -> FittedModel:
    """Fit the form from the parameters that it holds or, if it `is_final`, leave them as they are.

    `sources` has the table's column for each encoded one.
    """
    untraced = fit_untraced(form, data, likelihood, is_final=is_final, sources=sources)
    return with_profiles([untraced], tracing)[0]


def fit_if_separated(
    form: Form, data: Observations, likelihood: Likelihood, tracing: Tracing
) -> FittedModel:
    """For the most likely parameters, which are fitted again only if they run off."""
    rows, grouped = _on_rows(form, data.X, likelihood), with_groups(likelihood.within_groups, data)
    best = minimise(rows, form.parameters, data, grouped, NO_STEPS)
    with np.errstate(all="ignore"):
        is_finite = not treat_separation(form, best, data, np.arange(data.X.shape[1]))
    return fit(form, data, likelihood, is_final=is_finite, tracing=tracing)


class Untraced(NamedTuple):
    """A fit with its standard errors, which still lacks its intervals."""

    model: FittedModel
    solution: Solution
    peak: Peak

    @property
    def plain_p_value(self) -> float:
        """Of the test against the constant, if the noise is as the likelihood has it."""
        if not self.model.allows_for:
            return self.model.p_value
        _, likelihood, eta, _, _, directions, rank = self.solution[:7]
        return against_constant(likelihood, eta, directions, rank, None, self.peak.data).p_value


@np.errstate(all="ignore")
def fit_untraced(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    *,
    is_final: bool = False,
    sources: Ints | None = None,
) -> Untraced:
    likelihood, rows = (
        with_groups(likelihood.within_groups, data),
        _on_rows(form, data.X, likelihood),
    )
    effort, limits = NO_STEPS if is_final else FINAL, form.limits if form.bounds else None
    best = minimise(rows, form.parameters, data, likelihood, effort, limits=limits)
    sources = np.arange(data.X.shape[1]) if sources is None else sources
    separation = None
    prior = None
    if not is_final and (treated := treat_separation(form, best, data, sources)):
        separation, prior, start = treated
        best = minimise(rows, start, data, likelihood, effort, prior, limits=limits)
    weights = np.resize(data.relative_weights, len(best.eta))
    rank = len(Curvature.of_least_squares(best.slopes, weights, is_precise=True).eigenvalues)
    best = calibrated(
        best._replace(likelihood=best.likelihood.widened()), rows, rank, data, effort, prior, limits
    )
    curvature = best.curvature(data, prior)
    root, errors = curvature.root, standard_errors(curvature.root)
    solution = Solution(
        form.with_parameters(best.parameters),
        best.likelihood,
        best.eta,
        root,
        curvature.flat,
        best.slopes @ root,
        rank,
        separation=separation,
    )
    numbers = np.flatnonzero((errors > 0) & (errors < np.inf) & ~curvature.flat.any(axis=1))
    peak = Peak(rows, best, root, form.limits, data, prior, numbers)
    return Untraced(with_errors(solution, data), solution, peak)


@np.errstate(all="ignore")
def with_profiles(fits: Sequence[Untraced], tracing: Tracing = Tracing.ALWAYS) -> list[FittedModel]:
    """Fits of one form, each to a table of its own."""
    targets = [profile_targets(model, solution) for model, solution, _ in fits]
    reaches = [
        parabolic_reaches(each.solution.root, own) for each, own in zip(fits, targets, strict=True)
    ]
    if traced := [at for at, each in enumerate(fits) if _is_worth_tracing(each, tracing.allowed)]:
        peaks = [fits[at].peak for at in traced]
        wanted = [targets[at][fits[at].peak.numbers] for at in traced]
        found = profile(peaks, np.concatenate(wanted), fits[0].solution.form)
        for at, own in zip(
            traced, np.split(found, np.cumsum(list(map(len, wanted)))), strict=False
        ):
            reaches[at][fits[at].peak.numbers] = own
    models = []
    for (model, solution, peak), own in zip(fits, reaches, strict=True):
        if tracing is Tracing.ALWAYS and model.p_value > SIGNIFICANT:
            own[shapes_a_flat_curve(model.form, peak.data, model.likelihood)] = np.inf
        models.append(with_reaches(model, solution, own, peak.data))
    return models


def _is_worth_tracing(fit: Untraced, tracing: Tracing) -> bool:
    rows, best, _, _, data, _, numbers = fit.peak
    is_affordable = fit.model.form.count <= MOST_TRACED and len(data.y) <= _MOST_ROWS_TO_PROFILE
    if not (tracing and is_affordable and len(numbers)):
        return False
    if fit.solution.separation is not None:
        return True
    is_linear = isinstance(rows, Linear)
    return tracing is Tracing.ALWAYS and has_curved_profile(
        is_linear, best.eta, best.likelihood, data
    )


@np.errstate(all="ignore")
def from_draws(
    form: Form, draws: Floats, data: Observations, likelihood: Likelihood
) -> FittedModel:
    """The model whose errors and intervals are those of the posterior `draws[parameter, draw]`."""
    values, (eta, slopes) = form.parameters[:, None], form.linearised(data.X, likelihood)
    likelihood = with_groups(likelihood, data).fitted_to(eta, data)
    rank = min(form.count, data.count - 1)
    likelihood = likelihood.widened().restricted(eta, slopes[:, :1], rank, data)
    sizes = np.abs(draws).max(axis=1, keepdims=True, initial=1e-300)
    centred = draws / sizes - np.mean(draws / sizes, axis=1, keepdims=True)
    root = sizes * np.linalg.qr(centred.T).R.T / np.sqrt(draws.shape[1])
    below, above = (np.quantile(draws, (1 + side * LEVELS) / 2, axis=1).T for side in (-1, 1))
    reaches = np.stack([values - below, above - values], axis=1).clip(0)
    family = (
        likelihood.within_groups
        if likelihood.has_intercept
        else likelihood.with_baseline(eta, slopes @ root, data)
    )
    traced = Profile(reaches, np.zeros((form.count, 0)))
    return FittedModel(
        form, family, root, max(data.count - rank, 1.0), traced, between=likelihood.between
    )


def refitted_linearly(
    form: Form, data: Observations, likelihood: Likelihood, effort: Effort = ROUGH
) -> Floats:
    """The most likely coefficients of a formula's terms, whose own constants stay as they are."""
    predictor = replace(form, tree=form.predictor_tree(likelihood), is_mean=False)
    is_linear, (eta, slopes) = linear_parameters(predictor), form.linearised(data.X, likelihood)
    terms, parameters = slopes[:, is_linear], form.parameters
    rows = Linear(terms, eta - terms @ parameters[is_linear])
    parameters[is_linear] = minimise(
        rows, parameters[is_linear], data, with_groups(likelihood, data), effort
    ).parameters
    return parameters


def unshrunken(model: FittedModel, data: Observations, *, is_leading: bool) -> FittedModel:
    """With the most likely coefficients of its terms."""
    form = Form(with_fixed_terms(model.form.predictor_tree(model.likelihood)))
    return fit(
        form, data, model.likelihood, tracing=Tracing.IF_SEPARATED if is_leading else Tracing.NEVER
    )


def _on_rows(form: Form, X: Floats, likelihood: Likelihood) -> Predictor:
    if not form.is_linear(likelihood):
        return FormOnRows(form, X, likelihood)
    offset, columns = form.with_parameters(np.zeros(form.count)).linearised(X, likelihood)
    return Linear(columns, offset)


def has_curved_profile(
    is_linear: bool, eta: Floats, likelihood: Likelihood, data: Observations
) -> bool:
    """Whether tracing it would add anything to the standard errors."""
    is_normal = likelihood.within_groups.has_fixed_weights(data)
    if (is_linear and is_normal) or (likelihood.between and not is_normal):
        return False
    return not is_rounding(eta, likelihood, data)


def shapes_a_flat_curve(
    form: Form, data: Observations, likelihood: Likelihood, usable: Bools | bool = True
) -> Bools:
    """The parameters that have no say if the `usable` linear ones make the curve a constant.

    Where a constant fits about as well, any value of theirs does.
    """
    is_linear = linear_parameters(replace(form, tree=form.predictor_tree(likelihood)))
    slopes = form.linearised(data.X, likelihood)[1][:, is_linear & usable]
    slopes = slopes / np.abs(slopes).max(axis=0, initial=1e-300)
    left = slopes @ np.linalg.lstsq(slopes, np.ones(len(slopes)))[0] - 1
    has_level = np.abs(left).max() < _LEVEL_TOO and slopes.shape[1] > 1
    return ~is_linear & has_level


def with_errors(solution: Solution, data: Observations) -> FittedModel:
    """With errors that allow for the rows' groups and for noise that is not as assumed."""
    form, likelihood, eta, root, _, directions, rank = solution[:7]
    freedom = max(data.count - rank, 1.0)
    sandwich, scatter, turn = _sandwich(solution, data)
    if turn is not None:
        root, directions = root @ turn, directions @ turn
    combinations = root / standard_errors(root).clip(1e-300)[:, None]
    slopes_differ = sandwich is not None and sandwich.kind == "groups"
    if sandwich is not None and isinstance(likelihood, RandomIntercept):
        moving = combinations[combinations.any(axis=1)]
        slopes_differ = sandwich.is_surely_larger(moving)
        sandwich = sandwich.if_clear(moving)
    robust = root if sandwich is None else root @ sandwich.root
    freedoms = solution.freedoms
    is_estimated = likelihood.has_scale or likelihood.overdispersion > 1
    usual = np.full(len(root), freedom if is_estimated else np.inf)
    if sandwich is not None:
        usual = np.where(combinations.any(axis=1), sandwich.freedoms(combinations), usual)
    if sandwich is not None or freedoms is not None:
        freedoms = np.fmin(usual, np.inf if freedoms is None else freedoms)
    test = against_constant(likelihood, eta, directions, rank, sandwich, data)
    return FittedModel(
        form,
        likelihood.within_groups,
        robust,
        _band_freedom(solution, freedom, sandwich, data),
        groups=solution.groups,
        freedoms=freedoms,
        between=likelihood.between,
        scatter=scatter,
        allows_for=sandwich.kind if sandwich else "",
        is_plain_to_see=test.is_plain_to_see and not slopes_differ,
        separation=solution.separation,
        p_value=test.p_value,
    )


def profile_targets(model: FittedModel, solution: Solution) -> Floats:
    """`[parameter, level]`: how far each interval extends, in the likelihood's own errors."""
    factors = model.standard_errors / standard_errors(solution.root)
    return model.quantiles(LEVELS) * np.where(np.isnan(factors), 1.0, factors)[:, None]


def parabolic_reaches(root: Floats, targets: Floats) -> Floats:
    return (standard_errors(root)[:, None] * targets)[:, None].repeat(2, axis=1)


def with_reaches(
    model: FittedModel, solution: Solution, reaches: Floats, data: Observations
) -> FittedModel:
    """The finished model, given `[parameter, down or up, level]` how far its intervals extend."""
    reaches[solution.flat.any(axis=1)] = np.inf
    _stop_at_zero(reaches, model.form, data)
    model, likelihood = replace(model, profile=Profile(reaches, solution.flat)), solution.likelihood
    model = with_thresholds(model, data)
    return model if likelihood.has_intercept else _at_reference(model, likelihood, data)


def _stop_at_zero(reaches: Floats, form: Form, data: Observations) -> None:
    """A constant whose sign the formula needs, as an EC50's, has no interval past zero."""
    values = form.parameters
    for number in np.flatnonzero((values > 0) & (reaches[:, 0, -1] > values)):
        negated = form.with_parameters(np.where(np.arange(form.count) == number, -values, values))
        if np.isnan(numpy_values(negated.tree, data.X)).any():
            reaches[number, 0] = reaches[number, 0].clip(max=values[number])


def _sandwich(
    solution: Solution, data: Observations
) -> tuple[Sandwich | None, Scatter | None, Floats | None]:
    """And the turn of the directions that makes them independent, if they were only nearly so."""
    form, likelihood, eta, _, _, directions = solution[:6]
    if isinstance(likelihood, RandomIntercept) and (
        exact := likelihood.differenced(eta, directions, data)
    ):
        assert data.row_groups is not None
        turn = np.linalg.inv(np.linalg.cholesky(exact[0])).T
        quadratic, scores = likelihood.expand(eta, data), exact[1] @ turn
        return (
            clustered(quadratic, directions @ turn, data.row_groups, "groups", scores),
            None,
            turn,
        )
    shared = form if solution.groups is None else solution.groups.form
    # Under separation the residuals vanish, and would make the errors vanish with them.
    found = (
        (None, None)
        if solution.separation
        else allow_for_noise(eta, directions, shared.tree.used_columns, likelihood, data)
    )
    return *found, None


def _band_freedom(
    solution: Solution, freedom: float, sandwich: Sandwich | None, data: Observations
) -> float:
    """Satterthwaite's for a new row's variance, of which a part rests on the groups alone."""
    likelihood = solution.likelihood
    if sandwich is not None and sandwich.kind == "replicates":
        return max(data.settings.max() + 1 - solution.rank, 1.0)
    if not likelihood.between or data.row_groups is None:
        return freedom
    weights = likelihood.expand(solution.eta, data).weights
    share = 1 - 1 / (1 + likelihood.between * weights.sum() / data.count)
    groups = max(len(np.unique(data.row_groups)) - 1, 1)
    return min(1 / (share**2 / groups + (1 - share) ** 2 / freedom), freedom)


def _at_reference(model: FittedModel, likelihood: Likelihood, data: Observations) -> FittedModel:
    """Where only ratios matter: 1 at the reference row, with the baseline to match.

    A user's own formula keeps the reference that it was written with.
    """
    if not model.form.is_mean:
        form, root, sources = anchored(model.form, model.covariance_root, data, model.likelihood)
        traced, freedoms = model.profile, model.freedoms
        freedoms = None if freedoms is None else np.r_[freedoms, freedoms.min()][sources]
        model = replace(model, form=form, covariance_root=root, freedoms=freedoms, profile=None)
        if traced is not None:
            reaches = parabolic_reaches(root, model.quantiles(LEVELS))
            reaches[sources >= 0] = traced.reaches[sources[sources >= 0]]
            flat = np.vstack([traced.flat_directions, 0 * traced.flat_directions[:1]])[sources]
            model = replace(model, profile=Profile(reaches, flat[:, flat.any(axis=0)]))
    eta, directions = model.linear(data.X)
    return replace(model, likelihood=likelihood.with_baseline(eta, directions, data))
