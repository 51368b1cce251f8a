"""Stochastic stepwise search (ST2): one member of an ensemble."""

import math
from typing import NamedTuple

from fewterms._common.arrays import Floats, Ints, Words
from fewterms._kernels.jit import inlined_routine, kernel, routine
from fewterms._kernels.random import below
from fewterms._kernels.selection.factor import append, copy_factor, fill_column, fill_entry
from fewterms._kernels.selection.model import (
    KEEP,
    Criterion,
    Model,
    add_term,
    conclude,
    drop_term,
    has_room,
    misfit,
    rebuild,
    score,
    settle,
)

# Every accepted step gains at least this, so a search cannot cycle on rounding error.
_LEAST_GAIN = 1e-3


class Stepping(NamedTuple):
    kappa: float
    max_tries: int
    shortlist: int  # groups are drawn from this many terms, the best when tried alone


class Pool(NamedTuple):
    """Scratch space with one entry for each term."""

    terms: Ints
    scores: Floats
    best_group: Ints


@inlined_routine
def _try_group(model: Model, criterion: Criterion, group: Ints, forward: bool, terms: int) -> float:
    """The score with these terms added or dropped. It reads no rows, and changes nothing."""
    factor, starts = model.factor, model.starts
    size = factor.size[0]
    for term in group:
        if not forward:
            drop_term(factor, starts, term)
        elif has_room(factor, starts, term):
            for column in range(starts[term], starts[term + 1]):
                append(factor, model.gram, criterion.ridge, column)
        else:
            factor.size[0] = size
            return math.inf
    terms += len(group) if forward else -len(group)
    value = score(model, criterion, criterion.ridge, terms)
    if forward:
        factor.size[0] = size
    else:
        copy_factor(model.kept_factor, factor)
    return value


@routine
def _fill_block(model: Model, term: int, other: int) -> None:
    """The Gram entries between two outside terms, or those for adding one term alone."""
    for column in range(model.starts[term], model.starts[term + 1]):
        if other == term:
            fill_column(model.rows, model.expansion, model.gram, model.factor, column)
        for second in range(model.starts[other], model.starts[other + 1]):
            if second != column:
                fill_entry(model.rows, model.expansion, model.gram, column, second)


@routine
def _move_best_to_front(pool: Pool, count: int, wanted: int) -> None:
    for last in range(1, count):
        term, value = pool.terms[last], pool.scores[last]
        if last >= wanted and not value < pool.scores[wanted - 1]:
            continue
        place = min(last, wanted - 1)
        while place > 0 and value < pool.scores[place - 1]:
            pool.terms[place], pool.scores[place] = pool.terms[place - 1], pool.scores[place - 1]
            place -= 1
        pool.terms[place], pool.scores[place] = term, value


@routine
def _gather(
    model: Model, criterion: Criterion, pool: Pool, shortlist: int, forward: bool, terms: int
) -> int:
    """Put the terms that a step may move at the front of the pool, and count them."""
    count = 0
    for term in range(1, len(model.held)):
        if model.held[term] != forward:
            pool.terms[count] = term
            count += 1
    stale = forward and len(model.rows.y) > 0
    for i in range(count if stale else 0):
        _fill_block(model, pool.terms[i], pool.terms[i])
    if count > shortlist:
        for i in range(count):
            pool.scores[i] = _try_group(model, criterion, pool.terms[i : i + 1], forward, terms)
        _move_best_to_front(pool, count, shortlist)
        count = shortlist
    for i in range(count if stale else 0):
        for j in range(i):
            _fill_block(model, pool.terms[i], pool.terms[j])
    return count


@routine
def _tries(count: int, group_size: int, stepping: Stepping) -> int:
    """C(count, group_size) ** (1 / kappa), rounded and capped."""
    log_groups = 0.0
    for i in range(group_size):
        log_groups += math.log((count - i) / (i + 1))
    return int(min(math.exp(log_groups / stepping.kappa) + 0.5, stepping.max_tries))


@routine
def _draw_group(terms: Ints, group_size: int, stream: Words) -> None:
    for i in range(group_size):
        other = i + below(stream, len(terms) - i)
        terms[i], terms[other] = terms[other], terms[i]


@routine
def _choose_group(
    model: Model,
    criterion: Criterion,
    stepping: Stepping,
    pool: Pool,
    stream: Words,
    forward: bool,
    terms: int,
) -> int:
    """Put the best of some random groups in `pool.best_group`. Returns its size, or 0 for none."""
    count = _gather(model, criterion, pool, stepping.shortlist, forward, terms)
    group_size = 1 + below(stream, (count + 1) // 2)
    best = math.inf
    for _ in range(_tries(count, group_size, stepping) if count else 0):
        _draw_group(pool.terms[:count], group_size, stream)
        value = _try_group(model, criterion, pool.terms[:group_size], forward, terms)
        if value < best:
            best = value
            for i in range(group_size):
                pool.best_group[i] = pool.terms[i]
    return group_size if best < math.inf else 0


@kernel
def grow_member(
    model: Model, criterion: Criterion, stepping: Stepping, pool: Pool, stream: Words
) -> tuple[float, float]:
    """Step on from `model.held`, which becomes the member. Returns its criterion and misfit."""
    ridge, total = criterion.ridge, model.expansion.total
    terms = rebuild(model, ridge)
    current = score(model, criterion, ridge, terms)
    conclude(model, KEEP)
    improved = True
    while improved:
        improved = False
        for direction in (1, -1):
            size = _choose_group(model, criterion, stepping, pool, stream, direction > 0, terms)
            if size == 0:
                continue
            group, moved = pool.best_group[:size], terms + direction * size
            for term in group:
                if direction > 0:
                    add_term(model, ridge, term)
                else:
                    drop_term(model.factor, model.starts, term)
            settle(model, ridge)
            value = score(model, criterion, ridge, moved)
            better = value < current - _LEAST_GAIN
            conclude(model, better)
            if better:
                current, terms, improved = value, moved, True
                for term in group:
                    model.held[term] = direction > 0
    return current, misfit(model.factor, total[0], criterion)
