"""The recommended ensemble: stepwise members find good models, and the best walk around them."""

from functools import partial

import numpy as np

from fewterms._arrays import Bools, Floats
from fewterms._kernels.selection.chain import Walk, walk_on
from fewterms._kernels.selection.model import Criterion
from fewterms._model.likelihoods import Gaussian
from fewterms._selection.anchoring import search_problem
from fewterms._selection.criteria import log_posterior
from fewterms._selection.design import Design, build_design
from fewterms._selection.members import FOCUSED, Members, first_share, grow_members
from fewterms._selection.problem import GramProblem, writable
from fewterms._selection.screening import screen
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes, held_labels, kept_mask

DEFAULT_MEMBERS = 32
DEFAULT_KEEP = 0.25
_LEAST_CAPACITY, _MOST_CAPACITY = 125, 2000
_SCREENING_STEPS = 40
_WALK_STREAMS = 1
_WARM_UP_CALLS = 4
_COUNTED_CALLS = 16


def inclusion_probabilities(X: Floats, y: Floats, weights: Floats, seed: int) -> Floats:
    """For each column of a finite matrix, the probability that it is in a linear model of y."""
    probabilities = np.zeros(X.shape[1])
    design = build_design(X, y, weights, Gaussian(), np.arange(X.shape[1]))
    if design.is_searchable:
        votes = posterior_votes(design, DEFAULT_MEMBERS, DEFAULT_KEEP, Runner(seed))
        probabilities[votes.labels] = votes.importances
    return probabilities


def posterior_votes(design: Design, count: int, keep: float, runner: Runner) -> Votes:
    candidates, rows = len(design.labels), len(design.y)
    capacity = min(max(rows, candidates // 4, _LEAST_CAPACITY), _MOST_CAPACITY)
    design = screen(design, capacity, min(_SCREENING_STEPS, rows // 4))
    criterion = log_posterior(design, candidates)
    problem = search_problem(design, criterion, runner)
    members = grow_members(problem, criterion, FOCUSED, count, runner)
    kept = first_share(members.criterion, keep)
    work = partial(_walk_batch, problem, criterion, _starting_points(members, kept), runner)
    shares = np.mean(runner.map("Walks", work, len(kept), batch=1), axis=0).clip(0, 1)
    facts = {"criterion": members.criterion, "kept": kept_mask(kept, members)}
    return Votes(design.labels, shares[1:], held_labels(design, members), facts, float(shares[0]))


def _starting_points(members: Members, kept: np.ndarray) -> Bools:
    """One for each kept member, shared out among their distinct models by posterior probability.

    A walk could stay near a poor local optimum, and would then count as much as any other.
    """
    distinct = list({members.held[member].tobytes(): member for member in kept}.values())
    criterion = members.criterion[distinct]
    cumulative = np.exp((criterion.min() - criterion) / 2).cumsum()
    quantiles = (np.arange(len(kept)) + 0.499) / len(kept)
    return members.held[distinct][np.searchsorted(cumulative, quantiles * cumulative[-1])]


def _walk_batch(
    problem: GramProblem, criterion: Criterion, starts: Bools, runner: Runner, numbers: range
) -> list[Floats]:
    criterion = criterion._replace(size_cost=criterion.size_cost.copy())
    # Short calls let Ctrl-C through. Where sweeps are cheap, there are more of them.
    cost = len(problem.gram) + len(problem.rows.y)
    sweeps_per_call = int(np.clip(480 // cost, 3, 20))
    shares = []
    for number in numbers:
        model = problem.workspace()
        model.held[:] = starts[number]
        walk = Walk(writable(problem.gram), np.zeros(1), np.zeros(len(model.held)))
        stream = runner.stream(number, _WALK_STREAMS)
        for calls in (_WARM_UP_CALLS, _COUNTED_CALLS):
            walk.visits[:] = 0
            for _ in range(calls):
                walk_on(model, criterion, walk, stream, sweeps_per_call)
        shares.append(walk.visits / (_COUNTED_CALLS * sweeps_per_call))
    return shares
