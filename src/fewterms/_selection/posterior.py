"""The recommended ensemble: stepwise members find good models, where Markov chains then start.

Where the kernels cannot refit the rows, they search a Laplace approximation: the log-likelihood to
second order around an anchor, which holds only terms that are beyond doubt. The others are then
judged by their score statistics, which do not flatter them.
"""

import math

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._kernels.selection.model import Criterion
from fewterms._model.curvature import row_chunks
from fewterms._model.fitting import ROUGH, NormalPrior, Optimum, fit_linear
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.separation import weak_ridge
from fewterms._selection.chains import (
    FOCUSED,
    Members,
    Runner,
    Sampled,
    Votes,
    first_share,
    grow_members,
    run_chains,
)
from fewterms._selection.design import Design, build_design, fit_null, screen_for_posterior
from fewterms._selection.problem import (
    GramProblem,
    Owners,
    entry_cost,
    expanded_at,
    first_problem,
    is_flat,
    log_posterior,
)
from fewterms._selection.shape_screen import input_terms, screen_shapes
from fewterms._terms.shapes import Shape, bent_parts

MAX_REFITTED_ROWS = 5_000
_ROUNDS = 4
_PILOT_MEMBERS = 20
_LENIENCY = 0.5
_DECISIVE_WALD = 100.0
_BEYOND_DOUBT = 2 * math.log(4)  # odds of 4 to 1
# Over a smaller change of the linear predictor a quadratic stays close enough.
_LARGE_EFFECT = 3.0

DEFAULT_MEMBERS = 32
DEFAULT_KEEP = 0.25
# Shapes give a column this many times the prior odds, which must not count against "nothing".
_MORE_WAYS = 1.4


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


def inclusion_probabilities(X: Floats, y: Floats, weights: Floats, seed: int) -> Floats:
    """For each column of a finite matrix, the probability that it is in a linear model of y."""
    probabilities = np.zeros(X.shape[1])
    design = build_design(X, y, weights, Gaussian(), np.arange(X.shape[1]))
    if design.is_searchable:
        votes = posterior_votes(design, DEFAULT_MEMBERS, DEFAULT_KEEP, Runner(seed), draws=False)
        probabilities[votes.labels] = votes.importances
    return probabilities


def posterior_votes(
    design: Design, count: int, keep: float, runner: Runner, *, draws: bool = True
) -> Votes:
    design, criterion, shapes, owners = _search_space(design, runner)
    problem = search_problem(design, criterion, runner, owners)
    members = grow_members(problem, criterion, FOCUSED, count, runner)
    kept = first_share(members.criterion, keep)
    visits = run_chains(_starting_points(members, kept), problem, criterion, runner, draws=draws)
    straight = len(design.widths) - len(shapes)
    owning = np.arange(straight)[:, None] if owners is None else owners.terms
    held = [sorted(set(owning[member].ravel().tolist()) - {0}) for member in members.held]
    return Votes(
        design.labels[: straight - 1],
        visits.owners[1:straight],
        [design.labels[np.array(terms, dtype=np.int64) - 1] for terms in held],
        {"criterion": members.criterion, "kept": np.isin(np.arange(count), kept)},
        float(visits.terms[0]),
        Sampled(design, shapes, visits, problem.intercept),
    )


def _search_space(
    design: Design, runner: Runner
) -> tuple[Design, Criterion, list[Shape], Owners | None]:
    """The straight terms that pass the screen, followed by the shapes that do."""
    criterion = log_posterior(design, len(design.labels))
    if design.raw is None:
        return screen_for_posterior(design), criterion, [], None
    surcharge = 2 * math.log(_MORE_WAYS) * (np.arange(len(criterion.size_cost)) > 0)
    criterion = criterion._replace(size_cost=criterion.size_cost + surcharge)
    shapes, wanted = screen_shapes(design, criterion, runner)
    design = screen_for_posterior(design, also=wanted)
    if not shapes:
        return design, criterion, [], None
    straight, terms = np.arange(len(design.widths)), input_terms(design)
    owning = terms[[(shape.inputs[0], shape.inputs[-1]) for shape in shapes],]
    owners = Owners(
        np.vstack([np.c_[straight, straight], owning]),
        np.r_[np.zeros(len(straight)), [shape.cost for shape in shapes]],
    )
    return _with_shapes(design, shapes), criterion, shapes, owners


def _with_shapes(design: Design, shapes: list[Shape]) -> Design:
    assert design.raw is not None
    X, width = design.raw.X, len(design.columns)
    units = np.ones(X.shape[1])
    for column in {column for shape in shapes for column in shape.inputs}:
        units[column] = np.abs(X[:, column]).max()
    columns = np.empty((width + len(shapes), len(X)))
    columns[:width] = design.columns
    for some in row_chunks(len(shapes), len(X)):
        columns[width:][some] = bent_parts(shapes[some], X, design.weights, units)
    return design._replace(
        columns=columns,
        starts=np.r_[design.starts, width + 1 + np.arange(len(shapes))],
        labels=np.r_[design.labels, np.full(len(shapes), -1)],
    )


def _starting_points(members: Members, kept: np.ndarray) -> Bools:
    """One for each kept member, shared out among their distinct models by posterior probability.

    A chain could stay near a poor local optimum, and would then count as much as any other.
    """
    distinct = list({members.held[member].tobytes(): member for member in kept}.values())
    criterion = members.criterion[distinct]
    cumulative = np.exp((criterion.min() - criterion) / 2).cumsum()
    quantiles = (np.arange(len(kept)) + 0.499) / len(kept)
    return members.held[distinct][np.searchsorted(cumulative, quantiles * cumulative[-1])]
