"""Stability selection: how often the lasso holds a term on a random half of the rows."""

import math
from functools import partial

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._selection.ballots import Ballot, count_ballots, each_member
from fewterms._selection.design import Design
from fewterms._selection.lasso import Lasso
from fewterms._selection.resampling import Resampler, has_target, resampled, row_copies
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes

_AIC_COST = 2.0  # of a column, in deviance


def default_member_size(design: Design) -> int:
    """sqrt(0.8 p), but less than all the terms, and few enough for half of the rows."""
    terms, rows = len(design.labels), int(row_copies(design.weights).sum())
    return max(1, min(math.ceil(math.sqrt(0.8 * terms)), terms - 1, rows // 4))


def expected_false(member_size: int, terms: int, threshold: float) -> float:
    """Meinshausen and Buehlmann's bound on the expected number of false selections."""
    return min(member_size**2 / ((2 * threshold - 1) * terms), terms)


def stability_votes(
    design: Design, count: int, member_size: int, row_groups: Ints, runner: Runner
) -> Votes:
    resampler = Resampler.of(design.weights, row_groups)
    grow = partial(_member, design, member_size, resampler, runner)
    return count_ballots(design, each_member("Members", grow, count, runner))


def _member(
    design: Design, member_size: int, resampler: Resampler, runner: Runner, number: int
) -> Ballot:
    """Members 2k and 2k + 1 take the two halves of one shuffle."""
    pair, side = divmod(number, 2)
    half = resampled(design, resampler.split(2, np.random.default_rng(runner.stream(pair)))[side])
    lasso = Lasso(half)
    # With few rivals, noise would win on every half merely because something has to.
    if not has_target(half) or not (lasso.score_statistics() > _AIC_COST * design.widths).any():
        return Ballot.of([])
    is_unlimited = member_size >= len(design.labels) > 1
    penalty = math.sqrt(_AIC_COST) * lasso.chance_penalty if is_unlimited else 0.0
    return Ballot.of(lasso.held_terms(lasso.fit(penalty, member_size)))
