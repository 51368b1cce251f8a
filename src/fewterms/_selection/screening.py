"""Cutting a wide table down to the terms whose Gram matrix is worth computing."""

from collections.abc import Sequence

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.design import Design
from fewterms._terms.columns import REDUNDANT

_LEAST_CAPACITY, _MOST_CAPACITY = 125, 2000
_STEPS = 40


def screen(design: Design, capacity: int, steps: int = 0) -> Design:
    return design.restricted_to(promising_terms(design, capacity, steps))


def screen_for_posterior(design: Design, also: Sequence[int] | Ints = ()) -> Design:
    """Keep as many terms as a Markov chain can afford, and `also` these."""
    rows, each = len(design.y), design.likelihood.contrasts(design.data).shape[1]
    capacity = min(max(rows, len(design.labels) // 4, _LEAST_CAPACITY), _MOST_CAPACITY // each**2)
    terms = promising_terms(design, max(capacity, _STEPS), min(_STEPS, rows // 4))
    return design.restricted_to(np.union1d(terms, np.array(also, dtype=np.int64)))


def promising_terms(design: Design, capacity: int, steps: int) -> Ints:
    """Term 0, and those with `capacity` columns in all that correlate best with the target.

    Correlations are partial, given the forced columns. With `steps`, a term is also judged given
    each model on a forward path of that length, which finds those that matter only beside others.
    """
    widths = design.widths[1:]
    if widths.sum() <= capacity:
        return np.arange(len(design.widths))
    shares = design.weights / design.observations
    basis = design.columns[: design.starts[1]]
    responses = design.responses
    residuals = responses - (responses * shares) @ basis.T @ basis
    unexplained = 1 - ((design.columns @ (shares * basis).T) ** 2).sum(axis=1)
    best_rank = np.full(len(widths), np.inf)
    roots = np.sqrt(widths)
    for step in range(steps + 1):
        gains = np.sum((design.columns @ (shares * residuals).T) ** 2, axis=1)
        gains /= np.maximum(unexplained, REDUNDANT)
        gains[unexplained < REDUNDANT] = 0
        # Early steps count for more, because late ones mostly chase noise.
        ranks = _ranks(np.add.reduceat(gains, design.starts[1:-1]) / roots)
        best_rank = np.minimum(best_rank, (1 + ranks) * np.sqrt(1 + step))
        if step == steps or gains.max() <= REDUNDANT * np.sum(responses**2 @ shares):
            break
        direction = design.columns[gains.argmax()]
        direction = direction - (basis @ (shares * direction)) @ basis
        direction /= np.sqrt(shares @ direction**2)
        basis = np.vstack([basis, direction])
        residuals -= np.outer(residuals @ (shares * direction), direction)
        unexplained -= (design.columns @ (shares * direction)) ** 2
    order = np.argsort(best_rank, kind="stable")
    # A wide term counts as a few columns only, so that one of them cannot crowd out the rest.
    fitting = np.minimum(widths[order], 1 + capacity // 10).cumsum() <= capacity
    return np.r_[0, 1 + np.sort(order[fitting])]


def _ranks(strengths: Floats) -> Floats:
    """From 0 for the strongest. Rounding error does not break ties: their places do."""
    places = np.arange(len(strengths))
    # A positive float sorts as its bits do, and distinct keys allow a much faster sort.
    keys = places - (strengths.astype(np.float32).view(np.int32).astype(np.int64) << 32)
    ranks = np.empty(len(places))
    ranks[np.sort(keys) & 0xFFFFFFFF] = places
    return ranks
