"""A model under change: terms go in and out, and the change is then kept or undone.

A term is a run of columns that are selected together. Term 0, the intercept and the forced
columns, is in every model.
"""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.jit import inlined_routine, kernel, shared_routine
from fewterms._kernels.selection.factor import (
    Cholesky,
    Expansion,
    Ownership,
    Rows,
    append,
    copy_factor,
    expand_at,
    explained,
    fill_column,
    log_determinant,
    remove,
    solve,
    tally,
)

# A smaller share of unexplained variance is rounding error, which must not attract columns.
_EXACT_FIT = 1e-11
_MAX_ITERATIONS = 60
# The criterion is read off the quadratic, which takes one more Newton step for nothing.
_TOLERANCE = 1e-3

# NumPy's booleans, because numba compiles a routine once more for each literal True or False.
KEEP, UNDO = np.True_, np.False_


class Criterion(NamedTuple):
    """misfit + column_cost * columns + size_cost[terms] + Occam's factor if there is a ridge."""

    noise_rows: float  # if positive, the misfit is this times log(residual sum of squares)
    ridge: float
    column_cost: float
    size_cost: Floats


class Model(NamedTuple):
    starts: Ints  # term u has the columns from starts[u] up to starts[u + 1]
    gram: Floats
    rows: Rows
    factor: Cholesky
    expansion: Expansion
    kept_factor: Cholesky
    kept_expansion: Expansion
    held: Bools  # of each term, as last kept
    scratch: Floats
    ownership: Ownership


@inlined_routine
def misfit(factor: Cholesky, total: float, criterion: Criterion) -> float:
    residual = total - explained(factor)
    if criterion.noise_rows > 0:
        return criterion.noise_rows * math.log(max(residual / total, _EXACT_FIT))
    return residual


@inlined_routine
def _score(factor: Cholesky, total: float, criterion: Criterion, ridge: float, terms: int) -> float:
    value = misfit(factor, total, criterion)
    value += criterion.column_cost * factor.size[0] + criterion.size_cost[terms]
    return value + log_determinant(factor, ridge) if ridge > 0 else value


@inlined_routine
def size_and_cost(ownership: Ownership, factor: Cholesky, terms: int) -> tuple[int, float]:
    """The size that the prior charges for, and what it charges for shapes."""
    return tally(ownership, factor) if len(ownership.costs) else (terms, 0.0)


@inlined_routine
def score(model: Model, criterion: Criterion, ridge: float, terms: int) -> float:
    """The criterion of a model with this many terms besides term 0. Lower is better."""
    size, cost = size_and_cost(model.ownership, model.factor, terms)
    return _score(model.factor, model.expansion.total[0], criterion, ridge, size) + cost


@inlined_routine
def has_room(factor: Cholesky, starts: Ints, term: int) -> bool:
    return factor.size[0] + starts[term + 1] - starts[term] <= len(factor.columns)


@shared_routine
def add_term(model: Model, ridge: float, term: int) -> None:
    for column in range(model.starts[term], model.starts[term + 1]):
        if len(model.rows.y):
            fill_column(model.rows, model.expansion, model.gram, model.factor, column)
        append(model.factor, model.gram, ridge, column)


@shared_routine
def drop_term(factor: Cholesky, starts: Ints, term: int) -> None:
    for column in range(starts[term], starts[term + 1]):
        remove(factor, column)


@shared_routine
def settle(model: Model, ridge: float) -> None:
    """Make the score exact, by Newton's method with step halving. A quadratic's already is."""
    rows, expansion, gram, factor = model.rows, model.expansion, model.gram, model.factor
    if not len(rows.y):
        return
    size = factor.size[0]
    coefficients, best = model.scratch[0], model.scratch[1]
    for position in range(size):
        best[position] = 0.0 if position else rows.null_intercept
    best_loss = rows.null_loss
    solve(factor, coefficients)
    for iteration in range(_MAX_ITERATIONS + 1):
        loss = expand_at(rows, expansion, factor, coefficients)
        for position in range(1, size):
            loss += ridge * coefficients[position] ** 2
        if not loss <= best_loss + _TOLERANCE and iteration < _MAX_ITERATIONS:
            give_up = iteration == _MAX_ITERATIONS - 1
            for position in range(size):
                halfway = (coefficients[position] + best[position]) / 2
                coefficients[position] = best[position] if give_up else halfway
            continue
        factor.size[0] = 0
        for position in range(size):
            best[position] = coefficients[position]
            fill_column(rows, expansion, gram, factor, factor.columns[position])
            append(factor, gram, ridge, factor.columns[position])
        best_loss = loss
        if loss - (expansion.total[0] - explained(factor)) < _TOLERANCE:
            return
        solve(factor, coefficients)
    # Without convergence the quadratic's promise is not to be trusted: claim only what was reached.
    expansion.total[0] = best_loss + explained(factor)


@shared_routine
def conclude(model: Model, keep: bool | np.bool_) -> None:
    """Keep the changes since the last conclusion, or undo them."""
    now, kept = (model.factor, model.expansion), (model.kept_factor, model.kept_expansion)
    (factor, source), (other_factor, target) = (now, kept) if keep else (kept, now)
    copy_factor(factor, other_factor)
    target.total[0] = source.total[0]
    for i in range(len(source.curvature)):
        target.curvature[i], target.response[i] = source.curvature[i], source.response[i]


@shared_routine
def rebuild(model: Model, ridge: float) -> int:
    """Fit the held terms afresh, and count them."""
    model.factor.size[0] = 0
    terms = -1
    for term in range(len(model.held)):
        if model.held[term]:
            add_term(model, ridge, term)
            terms += 1
    settle(model, ridge)
    return terms


@kernel
def fill_misfits(model: Model, criterion: Criterion, held: Bools, misfits: Floats) -> None:
    """Of each row of `held[set, term]`, whose columns must have room in the model."""
    for number in range(len(held)):
        for term in range(1, len(model.held)):
            model.held[term] = held[number, term]
        rebuild(model, criterion.ridge)
        misfits[number] = misfit(model.factor, model.expansion.total[0], criterion)
