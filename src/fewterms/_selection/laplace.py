"""One expansion of the likelihood for all models: for long tables, and any likelihood at all.

The log-likelihood is close to a quadratic around a good model, so the search can use that quadratic
throughout, and never read a row. The anchor holds only terms that are beyond doubt. The others are
then judged by their score statistics, which do not flatter them.
"""

import math

import numpy as np

from fewterms._common.arrays import Bools
from fewterms._kernels.selection.model import Criterion
from fewterms._model.fitting import ROUGH, NormalPrior, Optimum, fit_linear
from fewterms._model.likelihoods import Likelihood
from fewterms._model.separation import weak_ridge
from fewterms._selection.chains import FOCUSED, Runner, grow_members
from fewterms._selection.design import Design, fit_null
from fewterms._selection.problem import (
    GramProblem,
    Owners,
    entry_cost,
    expanded_at,
    first_problem,
    is_flat,
    log_posterior,
)
from fewterms._selection.screening import screen_for_posterior

MAX_REFITTED_ROWS = 5_000
_ROUNDS = 4
_PILOT_MEMBERS = 20
_LENIENCY = 0.5
_DECISIVE_WALD = 100.0
_BEYOND_DOUBT = 2 * math.log(4)  # odds of 4 to 1
# Over a smaller change of the linear predictor a quadratic stays close enough.
_LARGE_EFFECT = 3.0


def search_problem(
    design: Design, criterion: Criterion, runner: Runner, owners: Owners | None = None
) -> GramProblem:
    if design.is_least_squares or (design.kernel and len(design.y) <= MAX_REFITTED_ROWS):
        return first_problem(design)._replace(owners=owners)
    return _anchored(design, criterion, runner, owners)[0]


def allow_for_dispersion(design: Design, runner: Runner) -> Design:
    """With a wider likelihood, if the counts vary too much around the terms that surely matter."""
    wider = design._replace(likelihood=design.likelihood.widened())
    if wider.likelihood is design.likelihood:
        return design
    if design.row_groups is not None:
        return wider
    if fit_null(wider.data, wider.likelihood).likelihood.overdispersion == 1:
        return design
    screened = screen_for_posterior(wider)
    fit = _anchored(screened, log_posterior(screened, len(design.labels)), runner, None)[1]
    return (
        design._replace(likelihood=fit.likelihood) if fit.likelihood.overdispersion > 1 else design
    )


def _anchored(
    design: Design, criterion: Criterion, runner: Runner, owners: Owners | None
) -> tuple[GramProblem, Optimum]:
    proposed = anchor = np.arange(len(design.widths)) == 0
    fit = null = _fit(design, anchor, design.likelihood)
    # A score statistic can fall short of the likelihood ratio, which has the last word.
    lenient = criterion._replace(size_cost=criterion.size_cost * _LENIENCY)
    proposing = lenient if len(design.y) <= MAX_REFITTED_ROWS else criterion
    for rounds_left in range(_ROUNDS, -1, -1):
        gain = 2 * (_loss(null, fit, design) - _loss(fit, fit, design)) * bool(_ridge(design, 1))
        problem = expanded_at(design, fit, anchor.repeat(design.widths), gain)
        problem = problem._replace(owners=owners)
        if not rounds_left:
            break
        pilots = grow_members(problem, proposing, FOCUSED, _PILOT_MEMBERS, Runner(runner.seed))
        best = pilots.held[pilots.criterion.round(6).argmin()]
        if np.array_equal(best, proposed):
            break
        proposed = best
        sure, sure_fit = _sure_terms(design, best, criterion, owners)
        if np.array_equal(sure, anchor):
            break
        anchor, fit = sure, sure_fit
    return problem, fit


def _sure_terms(
    design: Design, held: Bools, criterion: Criterion, owners: Owners | None
) -> tuple[Bools, Optimum]:
    """These terms and their fit, without the doubtful ones.

    The likelihood is flat at a separating term's estimate, so a quadratic taken there would drop
    it. A long table leaves it out too: from outside, its score statistic shows it clearly.
    """
    fit, each = _fit(design, held, design.likelihood), design.likelihood.contrasts(design.data)
    sizes, proposed = design.widths * each.shape[1], held
    walds, effects = _walds_and_effects(design, held, fit, sizes)
    for term in sorted(walds, key=walds.__getitem__):
        if walds[term] >= _DECISIVE_WALD:
            break
        others = held & (np.arange(len(held)) != term)
        smaller = _fit(design, others, fit.likelihood.within_groups)
        ratio = 2 * (_loss(smaller, fit, design) - _loss(fit, fit, design))
        cost = sizes[term] * math.log(design.observations) + _BEYOND_DOUBT
        cost += entry_cost(criterion, int(others.sum()) - 1) + (owners.costs[term] if owners else 0)
        separates = effects[term] > _LARGE_EFFECT and is_flat(walds[term], ratio)
        if ratio < cost or (separates and len(design.y) > MAX_REFITTED_ROWS):
            held, fit = others, smaller
            walds, effects = _walds_and_effects(design, held, fit, sizes)
    return held, fit if held is proposed else _fit(design, held, design.likelihood)


def _loss(fit: Optimum, larger: Optimum, design: Design) -> float:
    """A dispersion is no parameter of the likelihood, so fits are compared at the larger one's."""
    if design.row_groups is None and fit.likelihood.overdispersion > 1:
        return larger.likelihood.loss(fit.eta, design.data)
    return fit.loss


def _walds_and_effects(
    design: Design, held: Bools, fit: Optimum, sizes: np.ndarray
) -> tuple[dict[int, float], dict[int, float]]:
    """For each held term. An effect is its largest change of a predictor inside a link."""
    terms, root = np.flatnonzero(held), fit.covariance_root(design.data)
    ends, walds, effects = sizes[terms].cumsum(), {}, {}
    for term, start, end in zip(terms[1:].tolist(), ends[:-1], ends[1:], strict=True):
        estimate = fit.parameters[start:end]
        precision = np.linalg.pinv(root[start:end] @ root[start:end].T)
        walds[term] = float(estimate @ precision @ estimate)
        effects[term] = design.likelihood.link_change(fit.slopes[:, start:end] @ estimate)
    return walds, effects


def _fit(design: Design, held: Bools, likelihood: Likelihood) -> Optimum:
    columns = design.restricted_to(np.flatnonzero(held)).columns
    return fit_linear(columns.T, design.data, likelihood, ROUGH, _ridge(design, len(columns)))


def _ridge(design: Design, columns: int) -> NormalPrior | None:
    """With it, a separating term stays in the anchor at a finite size."""
    is_short = len(design.y) <= MAX_REFITTED_ROWS
    return weak_ridge(columns, design.data, design.likelihood) if is_short else None
