"""A member's Markov chain, which visits each model as often as the posterior says.

With a ridge, the criterion is -2 times the log posterior of a model under a normal prior on its
coefficients. The ridge, which says how large effects are, is sampled along with the model.
"""

import math
from typing import NamedTuple

from fewterms._common.arrays import Floats, Words
from fewterms._kernels.jit import kernel, routine, shared_routine
from fewterms._kernels.random import below, uniform
from fewterms._kernels.selection.factor import append, explained, holds_a_shape_of, solve
from fewterms._kernels.selection.model import (
    KEEP,
    UNDO,
    Criterion,
    Model,
    add_term,
    conclude,
    drop_term,
    has_room,
    rebuild,
    score,
    settle,
    size_and_cost,
)

# log(ridge / criterion.ridge) has a logistic prior of this scale, cut off where rounding rules.
_RIDGE_SPREAD = 0.8
_RIDGE_RANGE = 40.0
# Below this, a score statistic is close enough to the likelihood ratio to spare a refit.
# The error is about the statistic over the number of rows, so short tables have a lower limit.
_SMALL_STATISTIC, _SMALL_PER_ROW = 4.0, 0.02
# Less correlated terms trade places well enough by one leaving and the other entering.
_SWAP_CORRELATION = 0.3


class Chain(NamedTuple):
    gram: Floats  # never changes, so that it proposes a swap and its reverse equally often
    log_ridge: Floats  # one element, relative to criterion.ridge
    visits: Floats  # sums of each term's probability; in place of term 0, of the empty model's
    shaped: Floats  # sums of the probability that a term is out, but a shape that it owns is in
    coefficients: Floats  # sums of each column's posterior mean


@shared_routine
def _accept(rise: float, stream: Words) -> bool:
    """The Metropolis rule for a move that raises the criterion by `rise`."""
    return uniform(stream) < math.exp(-rise / 2)


@shared_routine
def _ridge_step(stream: Words) -> float:
    """The occasional long step reaches the tiny ridge of nearly noise-free data."""
    return (2 * uniform(stream) - 1) * (1.5 if uniform(stream) < 0.7 else 8.0)


@routine
def _ridge_rise(old: float, new: float) -> float:
    """The change in -2 times the log prior of the ridge."""
    if abs(new) > _RIDGE_RANGE:
        return math.inf
    return 4 * math.log(math.cosh(new / (2 * _RIDGE_SPREAD)) / math.cosh(old / (2 * _RIDGE_SPREAD)))


@routine
def _flip_each(
    model: Model, criterion: Criterion, chain: Chain, stream: Words, current: float, terms: int
) -> tuple[float, int]:
    """Offer every term the other state, and count its probability given all the others."""
    factor, starts, held = model.factor, model.starts, model.held
    ridge = criterion.ridge * math.exp(chain.log_ridge[0])
    refits = len(model.rows.y) > 0
    small = min(_SMALL_STATISTIC, _SMALL_PER_ROW * len(model.rows.y))
    is_empty = size_and_cost(model.ownership, factor, terms)[0] == 0
    for term in range(1, len(held)):
        size, inside = factor.size[0], held[term]
        if is_empty:
            chain.visits[0] += 1 / (len(held) - 1)
        is_shaped = holds_a_shape_of(model.ownership, factor, term)
        if inside:
            drop_term(factor, starts, term)
            disturbed = True
        elif not has_room(factor, starts, term):
            continue
        elif refits:
            before = explained(factor)
            add_term(model, ridge, term)
            disturbed = explained(factor) - before > small
        else:
            for column in range(starts[term], starts[term + 1]):
                append(factor, model.gram, ridge, column)
            disturbed = False
        if disturbed:
            settle(model, ridge)
        moved = terms + (-1 if inside else 1)
        rise = score(model, criterion, ridge, moved) - current
        odds = math.exp(min(-rise / 2, 700))
        probability = (1 if inside else odds) / (1 + odds)
        chain.visits[term] += probability
        chain.shaped[term] += is_shaped * (1 - probability)
        if uniform(stream) < odds:
            if not disturbed:
                settle(model, ridge)
            conclude(model, KEEP)
            held[term], terms = not inside, moved
            current = score(model, criterion, ridge, terms)
            is_empty = size_and_cost(model.ownership, factor, terms)[0] == 0
        elif disturbed:
            conclude(model, UNDO)
        else:
            factor.size[0] = size
    return current, terms


@routine
def _may_swap(chain: Chain, first: int, second: int) -> bool:
    gram = chain.gram
    return (
        gram[first, second] ** 2 > _SWAP_CORRELATION**2 * gram[first, first] * gram[second, second]
    )


@routine
def _swap_one(
    model: Model, criterion: Criterion, chain: Chain, stream: Words, current: float, terms: int
) -> float:
    """Offer the place of one random held term to random terms that are correlated with it."""
    factor, starts, held = model.factor, model.starts, model.held
    ridge = criterion.ridge * math.exp(chain.log_ridge[0])
    term = 0
    for _ in range(1 + below(stream, terms)):
        term += 1
        while not held[term]:
            term += 1
    for _ in range(len(held)):
        other = 1 + below(stream, len(held) - 1)
        if held[other] or not _may_swap(chain, starts[term], starts[other]):
            continue
        drop_term(factor, starts, term)
        accepted = False
        if has_room(factor, starts, other):
            add_term(model, ridge, other)
            settle(model, ridge)
            value = score(model, criterion, ridge, terms)
            accepted = _accept(value - current, stream)
            if accepted:
                held[term], held[other], term, current = False, True, other, value
        conclude(model, accepted)
    return current


@kernel
def advance(model: Model, criterion: Criterion, chain: Chain, stream: Words, sweeps: int) -> None:
    """Continue from `model.held` for some sweeps over the terms, adding to the chain's sums."""
    current = math.inf
    # The first pass only takes up where the last call stopped.
    for sweep in range(sweeps + 1):
        old = chain.log_ridge[0]
        new = old + _ridge_step(stream) if sweep else old
        ridge = criterion.ridge * math.exp(new)
        terms = rebuild(model, ridge)
        value = score(model, criterion, ridge, terms)
        accepted = not sweep or _accept(value - current + _ridge_rise(old, new), stream)
        conclude(model, accepted)
        if accepted:
            chain.log_ridge[0], current = new, value
        if sweep:
            current, terms = _flip_each(model, criterion, chain, stream, current, terms)
            for _ in range((terms + 1) // 2):
                current = _swap_one(model, criterion, chain, stream, current, terms)
            solve(model.factor, model.scratch[0])
            for position in range(model.factor.size[0]):
                chain.coefficients[model.factor.columns[position]] += model.scratch[0, position]
