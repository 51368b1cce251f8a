"""A finished formula's values, by NumPy alone: no compiling, and the bits of the Python export."""

from functools import partial

import numpy as np

from fewterms._arrays import Floats
from fewterms._expression.tree import Tree, check_tree, fold
from fewterms._kernels.trees.operators import VARIABLE

# Each intermediate result is this long, whatever the table's length, and stays in the cache.
_BLOCK_ROWS = 16_384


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
