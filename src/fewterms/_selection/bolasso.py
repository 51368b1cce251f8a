"""BoLasso: the lasso on each bootstrap sample, with one penalty for all."""

from functools import partial

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._selection.ballots import Ballot, each_member
from fewterms._selection.design import Design
from fewterms._selection.lasso import Lasso
from fewterms._selection.penalty import cross_validated_penalty
from fewterms._selection.pruning import Ensemble
from fewterms._selection.resampling import Resampler, has_target, resampled
from fewterms._selection.tasks import Runner


def bolasso(design: Design, count: int, row_groups: Ints, runner: Runner) -> Ensemble:
    resampler = Resampler.of(design.weights, row_groups)
    # Cross-validation sometimes prefers next to no penalty, and every sample then holds everything.
    folding = np.random.default_rng(runner.stream())
    penalty = cross_validated_penalty(design, resampler, folding, above_chance=True)
    grow = partial(_member, design, penalty, resampler, runner)
    return Ensemble(design, each_member("Members", grow, count, runner))


def _member(
    design: Design, penalty: float, resampler: Resampler, runner: Runner, number: int
) -> Ballot:
    sample = resampled(design, resampler.bootstrap(np.random.default_rng(runner.stream(number))))
    if not has_target(sample):
        return Ballot.of([])
    lasso = Lasso(sample)
    return Ballot.of(lasso.held_terms(lasso.fit(penalty)))
