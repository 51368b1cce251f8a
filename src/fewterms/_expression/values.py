"""A finished formula's values, slopes and bounds, by NumPy alone, so that nothing is compiled.

The values have the bits of the Python export.
"""

from functools import partial
from typing import Any

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Tree, check_tree, fold
from fewterms._kernels.trees.operators import VARIABLE, Operator, Span

# Each intermediate result is this long, whatever the table's length, and stays in the cache.
_BLOCK_ROWS = 16_384
_KEPT_CELLS = 2**22  # Slopes need every node's values at once.


def leaf_values(tree: Tree, X: Floats, node: int) -> Floats:
    """A leaf's column of X, or its number."""
    column = tree.codes[node] - VARIABLE
    return X[:, column] if column >= 0 else tree.values[node]


@np.errstate(all="ignore")
def numpy_values(tree: Tree, X: Floats) -> Floats:
    """The tree's value on each row of X."""
    check_tree(tree, X.shape[1])
    values = np.empty(len(X))
    for start in range(0, len(X), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        leaf = partial(leaf_values, tree, X[rows])
        values[rows] = fold(tree, leaf, lambda operator, each: operator.value(*each))
    return values


@np.errstate(all="ignore")
def numpy_slopes(tree: Tree, X: Floats, nodes: Ints) -> tuple[Floats, Floats]:
    """The values, and `[row, k]`, their derivatives by the value of the k-th of the nodes."""
    check_tree(tree, X.shape[1])
    values, slopes = np.empty(len(X)), np.empty((len(nodes), len(X)))
    step = min(_BLOCK_ROWS, 1 + _KEPT_CELLS // tree.size)
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        values[rows], adjoints = _reverse_mode(tree, X[rows])
        for place, node in enumerate(nodes.tolist()):
            slopes[place, rows] = adjoints[node]
    return values, slopes.T


def _reverse_mode(tree: Tree, X: Floats) -> tuple[Floats, list[Any]]:
    """The tree's values, and their derivatives by each node's."""
    values: list[Any] = []
    branches: list[tuple[int, Operator, list[int]]] = []

    def leaf(node: int) -> int:
        values.append(leaf_values(tree, X, node))
        return node

    def branch(operator: Operator, children: list[int]) -> int:
        branches.append((len(values), operator, children))
        values.append(operator.value(*(values[child] for child in children)))
        return len(values) - 1

    fold(tree, leaf, branch)
    adjoints: list[Any] = [1.0] * tree.size
    for node, operator, children in reversed(branches):
        slopes = operator.slopes(*(values[child] for child in children), values[node])
        for child, slope in zip(children, slopes if operator.arity > 1 else [slopes], strict=True):
            adjoints[child] = adjoints[node] * slope
    return values[-1], adjoints


@np.errstate(all="ignore")
def numpy_bounds(tree: Tree, lows: Floats, highs: Floats) -> Span:
    """Bounds on the tree in each box `[box, column]`; not finite where it may be undefined."""

    def leaf(node: int) -> Span:
        return Span(leaf_values(tree, lows, node), leaf_values(tree, highs, node))

    def branch(operator: Operator, spans: list[Span]) -> Span:
        taint = sum(end for span in spans for end in span) * 0.0  # NaN unless all are finite
        return Span(*(end + taint for end in operator.interval(*spans)))

    return Span(*(np.broadcast_to(end, len(lows)) for end in fold(tree, leaf, branch)))
