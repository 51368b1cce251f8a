"""Bagged stepwise search: an ordinary stepwise search by AIC on each bootstrap sample."""

import math
from functools import partial

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._kernels.selection.stepwise import Stepping
from fewterms._selection.anchoring import search_problem
from fewterms._selection.ballots import Ballot, each_member
from fewterms._selection.criteria import aic
from fewterms._selection.design import Design
from fewterms._selection.members import grow_members
from fewterms._selection.pruning import Ensemble, screened
from fewterms._selection.resampling import Resampler, has_target, resampled
from fewterms._selection.tasks import Runner

# With a shortlist of one, the stochastic search adds or drops the best single term.
_GREEDY = Stepping(kappa=1.0, max_tries=1, shortlist=1)
_DISTINCT_IN_A_BOOTSTRAP = 1 - 1 / math.e


def bagged_stepwise(design: Design, count: int, row_groups: Ints, runner: Runner) -> Ensemble:
    design = screened(design, _DISTINCT_IN_A_BOOTSTRAP)
    grow = partial(_member, design, Resampler.of(design.weights, row_groups), runner)
    return Ensemble(design, each_member("Members", grow, count, runner))


def stepwise_terms(design: Design, seed: int) -> Ints:
    criterion, alone = aic(design), Runner(seed, n_jobs=1)
    member = grow_members(search_problem(design, criterion, alone), criterion, _GREEDY, 1, alone)
    return 1 + np.flatnonzero(member.held[0, 1:])


def _member(design: Design, resampler: Resampler, runner: Runner, number: int) -> Ballot:
    sample = resampled(design, resampler.bootstrap(np.random.default_rng(runner.stream(number))))
    return Ballot.of(stepwise_terms(sample, runner.seed) if has_target(sample) else [])
