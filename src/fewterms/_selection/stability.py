"""Stability selection: how often the lasso holds a term on a random half of the rows."""

import math
from functools import partial

import numpy as np

from fewterms._arrays import Ints
from fewterms._selection.design import Design
from fewterms._selection.lasso import lasso_terms
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


def default_member_size(design: Design) -> int:
    """sqrt(0.8 p), but less than all the terms, and few enough for half of the rows."""
    terms = len(design.labels)
    return max(1, min(math.ceil(math.sqrt(0.8 * terms)), terms - 1, len(design.y) // 4))


def expected_false(member_size: int, terms: int, threshold: float) -> float:
    """Meinshausen and Buehlmann's bound on the expected number of false selections."""
    return min(member_size**2 / ((2 * threshold - 1) * terms), terms)


def stability_votes(
    design: Design, count: int, member_size: int, row_groups: Ints, runner: Runner
) -> Votes:
    work = partial(_fit_batch, design, member_size, row_groups, runner)
    members = runner.map("Members", work, count)
    shares = np.bincount(np.concatenate(members), minlength=len(design.widths))[1:] / count
    return Votes(design.labels, shares, [design.labels[terms - 1] for terms in members], {})


def _fit_batch(
    design: Design, member_size: int, row_groups: Ints, runner: Runner, numbers: range
) -> list[Ints]:
    """Members 2k and 2k + 1 take the two halves of one shuffle, each group of rows whole."""
    members = []
    for number in numbers:
        pair, side = divmod(number, 2)
        places = np.random.default_rng(runner.stream(pair)).permutation(row_groups.max() + 1)
        half = places // (len(places) // 2) == side
        members.append(lasso_terms(design, np.flatnonzero(half[row_groups]), member_size))
    return members
