"""The random lasso: two rounds of lassos, each on a bootstrap sample and some of the terms."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.ballots import Ballot, each_member
from fewterms._selection.design import Design
from fewterms._selection.lasso import Lasso, predictor_count
from fewterms._selection.penalty import cross_validated_penalty
from fewterms._selection.pruning import Ensemble
from fewterms._selection.resampling import Resampler, has_target, resampled
from fewterms._selection.tasks import Runner

# The first round goes on until an average term has been drawn this often.
_LEAST_DRAWS = 30
# As a share of the greatest, so that a subset can always be filled.
_LEAST_MERIT = 1e-10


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
        grow = partial(_member, design, subset_size, merits, penalty, resampler, runner, round_)
        return each_member(f"Round {round_}", grow, members, runner)

    totals = np.zeros((len(term_of), predictor_count(design)))
    first_members = max(count, math.ceil(_LEAST_DRAWS * terms / subset_size))
    for estimate in estimates(1, np.ones(terms), first_members):
        totals[estimate.columns, : estimate.coefficients.shape[1]] += estimate.coefficients
    sizes = np.sqrt(np.bincount(term_of, np.sum(totals**2, axis=1))[1:])
    merits = np.maximum(sizes / (sizes.max() or 1), _LEAST_MERIT)
    held = (np.unique(term_of[estimate.columns]) for estimate in estimates(2, merits, count))
    return Ensemble(design, list(map(Ballot.of, held)))


def _member(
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
