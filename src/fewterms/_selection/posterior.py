"""The recommended ensemble: stepwise members find good models, where Markov chains then start."""

import math

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._kernels.selection.model import Criterion
from fewterms._model.curvature import row_chunks
from fewterms._model.likelihoods import Gaussian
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
from fewterms._selection.design import Design, build_design
from fewterms._selection.laplace import search_problem
from fewterms._selection.problem import Owners, log_posterior
from fewterms._selection.screening import screen_for_posterior
from fewterms._selection.shape_screen import input_terms, screen_shapes
from fewterms._terms.shapes import Shape, bent_parts

DEFAULT_MEMBERS = 32
DEFAULT_KEEP = 0.25
# Shapes give a column this many times the prior odds, which must not count against "nothing".
_MORE_WAYS = 1.4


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
