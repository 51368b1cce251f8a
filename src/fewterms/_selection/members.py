"""Growing an ensemble of stochastic stepwise searches."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.selection.model import Criterion
from fewterms._kernels.selection.stepwise import Pool, Stepping, grow_member
from fewterms._selection.problem import GramProblem
from fewterms._selection.tasks import Runner

# The published number of tries explodes: 5e9 for 100 columns at kappa = 3.
MAX_TRIES = 50
FOCUSED = Stepping(kappa=3.0, max_tries=MAX_TRIES, shortlist=20)
_STANDING_STILL = Stepping(kappa=1.0, max_tries=0, shortlist=1)


class Members(NamedTuple):
    held: Bools  # members by terms, term 0 included
    criterion: Floats  # less that of term 0 alone
    misfit: Floats  # likewise, without the penalties


def grow_members(
    problem: GramProblem, criterion: Criterion, stepping: Stepping, count: int, runner: Runner
) -> Members:
    work = partial(_grow_batch, problem, criterion, stepping, runner)
    held, scores = zip(*runner.map("Members", work, count), strict=True)
    [(_, baseline)] = _grow_batch(problem, criterion, _STANDING_STILL, runner, range(1))
    return Members(np.array(held), *(np.array(scores) - baseline).T)


def first_share(order: Floats | Ints, keep: float) -> Ints:
    """The members that come first by these keys. Rounding error does not break ties."""
    return np.argsort(order.round(6), kind="stable")[: max(1, round(keep * len(order)))]


def _grow_batch(
    problem: GramProblem, criterion: Criterion, stepping: Stepping, runner: Runner, numbers: range
) -> list[tuple[Bools, tuple[float, float]]]:
    model = problem.workspace()
    criterion = criterion._replace(size_cost=criterion.size_cost.copy())
    terms = len(model.held)
    pool = Pool(np.zeros(terms, np.int64), np.zeros(terms), np.zeros(terms, np.int64))
    grown = []
    for number in numbers:
        model.held[1:] = False
        scores = grow_member(model, criterion, stepping, pool, runner.stream(number))
        grown.append((model.held.copy(), scores))
    return grown
