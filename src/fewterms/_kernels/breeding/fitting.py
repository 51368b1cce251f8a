"""Fitting a tree's constants: Levenberg-Marquardt with variable projection.

The constants that the tree is linear in are solved exactly at every step, so only the others need
a starting value, and a tree that has no others costs one evaluation.
"""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._kernels.breeding.skeleton import MUL, WrittenTree
from fewterms._kernels.jit import routine
from fewterms._kernels.linalg import cholesky, solve
from fewterms._kernels.rows import assign, dot, row_map
from fewterms._kernels.trees.interpreter import arguments, backward, forward

_MOST_STEPS = 24
_MOST_FAILED_STEPS = 4
_ENOUGH_GAIN = 1e-3
_DEPENDENT = 1e-11

# Below this share of the target's variance, a squared error is rounding.
EXACT_LOSS = 1e-15

_multiply = row_map(lambda a, b: a * b)
_subtract_multiple = row_map(lambda total, factor, row: total - factor * row)


class RowBlock(NamedTuple):
    """The rows that the search sees, as one block."""

    block: Floats
    root_weights: Floats  # their squares add up to 1
    target: Floats  # times the root weights


class Scratch(NamedTuple):
    values: Floats  # a row for each node, and a last one for the residuals
    adjoints: Floats
    matrices: Floats  # Gram matrices of the linear constants and of all, and a Cholesky factor
    vectors: Floats


_LINEAR_GRAM, _GRAM, _FACTOR = range(3)
_LINEAR_RIGHT, _GRADIENT, _SOLUTION, _DIAGONAL, _BEST = range(5)
MATRICES, VECTORS = 3, 5


@routine
def _normal_equations(
    tree: WrittenTree, count: int, columns: Floats, target: Floats, gram: Floats, right: Floats
) -> None:
    for row in range(count):
        column = columns[tree.free[row]]
        right[row] = dot((column, target))
        for other in range(row + 1):
            gram[row, other] = dot((column, columns[tree.free[other]]))


@routine
def _project(
    tree: WrittenTree, size: int, linear: int, sample: RowBlock, scratch: Scratch
) -> float:
    """Solve for the linear constants, leave the residuals in scratch, and return the loss."""
    values, columns, matrices, vectors = scratch
    forward(tree.codes, tree.values, size, tree.plan, sample.block, values)
    for k in range(linear):
        node = tree.free[k]
        if node + 1 < size and tree.codes[node + 1] == MUL:
            term = arguments(tree.plan, node + 1, sample.block, values)[0]
            _multiply((columns[node],), (term, sample.root_weights))
        else:
            assign((columns[node],), (sample.root_weights,))
    gram, right, solution = matrices[_LINEAR_GRAM], vectors[_LINEAR_RIGHT], vectors[_SOLUTION]
    _normal_equations(tree, linear, columns, sample.target, gram, right)
    if cholesky(gram, matrices[_FACTOR], linear, _DEPENDENT) < linear:
        return np.inf
    solve(matrices[_FACTOR], right, solution, linear)
    residuals = values[-1]
    assign((residuals,), (sample.target,))
    for k in range(linear):
        node = tree.free[k]
        tree.values[node] = solution[k]
        assign((values[node],), (solution[k],))
        _subtract_multiple((residuals,), (residuals, solution[k], columns[node]))
    return dot((residuals, residuals))


@routine
def fit_constants(
    tree: WrittenTree,
    size: int,
    linear: int,
    count: int,
    useful_loss: float,
    sample: RowBlock,
    scratch: Scratch,
) -> float:
    """Fit `tree.values` and return the loss. Gives up when `useful_loss` is out of reach."""
    values, adjoints, matrices, vectors = scratch
    gram, factor = matrices[_GRAM], matrices[_FACTOR]
    gradient, step = vectors[_GRADIENT], vectors[_SOLUTION]
    diagonal, best = vectors[_DIAGONAL], vectors[_BEST]
    loss, damping, failures = np.inf, 1e-2, 0
    for attempt in range(_MOST_STEPS):
        new_loss = _project(tree, size, linear, sample, scratch)
        if new_loss < loss:
            gain, loss = loss - new_loss, new_loss
            for k in range(count):
                best[k] = tree.values[tree.free[k]]
            if count == linear or gain < _ENOUGH_GAIN * loss or loss < EXACT_LOSS:
                break
            assign((adjoints[size - 1],), (sample.root_weights,))
            backward(tree.codes, size, tree.plan, sample.block, values, adjoints)
            _normal_equations(tree, count, adjoints, values[-1], gram, gradient)
            for k in range(count):
                diagonal[k] = gram[k, k]
            damping, failures = max(0.1 * damping, 1e-10), 0
        else:
            damping, failures = max(20.0 * damping, 1e-4), failures + 1
            if attempt == 0 or failures == _MOST_FAILED_STEPS:
                break
        for k in range(linear, count):
            gram[k, k] = diagonal[k] * (1.0 + damping)
        cholesky(gram, factor, count, _DEPENDENT)
        solve(factor, gradient, step, count)
        promised = 0.0
        for k in range(linear, count):
            promised += step[k] * gradient[k]
            tree.values[tree.free[k]] = best[k] + step[k]
        if attempt > 0 and not loss - 3.0 * promised < useful_loss:
            break
    for k in range(count):
        tree.values[tree.free[k]] = best[k]
    return loss
