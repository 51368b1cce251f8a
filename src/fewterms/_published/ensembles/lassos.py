"""Ensembles of lassos: stability selection, BoLasso and the random lasso."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._published.ensembles.lasso import Lasso, cross_validated_penalty, predictor_count
from fewterms._published.ensembles.voting import (
    Ballot,
    Ensemble,
    Resampler,
    count_ballots,
    each_member,
    has_target,
    resampled,
    row_copies,
)
from fewterms._selection.chains import Runner, Votes
from fewterms._selection.design import Design

_AIC_COST = 2.0  # of a column, in deviance

# The first round goes on until an average term has been drawn this often.
_LEAST_DRAWS = 30
# As a share of the greatest, so that a subset can always be filled.
_LEAST_MERIT = 1e-10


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
    grow = partial(_stability_member, design, member_size, resampler, runner)
    return count_ballots(design, each_member("Members", grow, count, runner))


def _stability_member(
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


def bolasso(design: Design, count: int, row_groups: Ints, runner: Runner) -> Ensemble:
    resampler = Resampler.of(design.weights, row_groups)
    # Cross-validation sometimes prefers next to no penalty, and every sample then holds everything.
    folding = np.random.default_rng(runner.stream())
    penalty = cross_validated_penalty(design, resampler, folding, above_chance=True)
    grow = partial(_bolasso_member, design, penalty, resampler, runner)
    return Ensemble(design, each_member("Members", grow, count, runner))


def _bolasso_member(
    design: Design, penalty: float, resampler: Resampler, runner: Runner, number: int
) -> Ballot:
    sample = resampled(design, resampler.bootstrap(np.random.default_rng(runner.stream(number))))
    if not has_target(sample):
        return Ballot.of([])
    lasso = Lasso(sample)
    return Ballot.of(lasso.held_terms(lasso.fit(penalty)))


class _Estimate(NamedTuple):
    """One lasso's coefficients that are not zero, after term 0."""

    columns: Ints
    coefficients: Floats  # [column, predictor]; a sample may lack the last classes


def default_subset_size(design: Design, row_groups: Ints) -> int:
    return min(len(design.labels), Resampler.of(design.weights, row_groups).size)


def random_lasso(
    design: Design, count: int, subset_size: int, row_groups: Ints, runner: Runner
) -> Ensemble:
    """The first round's mean coefficients set how often and how leniently a term is tried next."""
    terms, resampler = len(design.labels), Resampler.of(design.weights, row_groups)
    term_of = np.repeat(np.arange(1 + terms), design.widths)

    def estimates(round_: int, merits: Floats, members: int) -> list[_Estimate]:
        leniency, folding = merits.repeat(design.widths[1:]), runner.stream(round_)
        penalty = cross_validated_penalty(
            design, resampler, np.random.default_rng(folding), leniency
        )
        grow = partial(
            _random_lasso_member, design, subset_size, merits, penalty, resampler, runner, round_
        )
        return each_member(f"Round {round_}", grow, members, runner)

    totals = np.zeros((len(term_of), predictor_count(design)))
    first_members = max(count, math.ceil(_LEAST_DRAWS * terms / subset_size))
    for estimate in estimates(1, np.ones(terms), first_members):
        totals[estimate.columns, : estimate.coefficients.shape[1]] += estimate.coefficients
    sizes = np.sqrt(np.bincount(term_of, np.sum(totals**2, axis=1))[1:])
    merits = np.maximum(sizes / (sizes.max() or 1), _LEAST_MERIT)
    held = (np.unique(term_of[estimate.columns]) for estimate in estimates(2, merits, count))
    return Ensemble(design, list(map(Ballot.of, held)))


def _random_lasso_member(
    design: Design,
    subset_size: int,
    merits: Floats,
    penalty: float,
    resampler: Resampler,
    runner: Runner,
    round_: int,
    number: int,
) -> _Estimate:
    random = np.random.default_rng(runner.stream(number, round_))
    # The first to arrive, at rates in proportion to merit, are a draw without replacement.
    drawn = np.sort(np.argsort(random.exponential(1 / merits))[:subset_size])
    sample = resampled(design.restricted_to(np.r_[0, 1 + drawn]), resampler.bootstrap(random))
    if not has_target(sample):
        return _Estimate(drawn[:0], np.zeros((0, 1)))
    lasso = Lasso(sample, merits[drawn].repeat(sample.widths[1:]))
    coefficients = lasso.fit(penalty)[design.starts[1] :]
    held = coefficients.any(axis=1)
    return _Estimate(design.columns_of(1 + drawn)[held], coefficients[held])
