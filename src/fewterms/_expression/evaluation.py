"""Running a tree in the kernels, as the searches do: derivatives and bounds.

The kernels are imported on first use, so that a saved model is read and applied without numba.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._expression.tree import Tree, check_tree
from fewterms._expression.values import leaf_values as leaf_values

# A block's scratch rows stay in the first-level cache.
_BLOCK_ROWS = 256
# Judging runs each of some hundred structures many times, with other constants or on other rows.
_REMEMBERED_LAYOUTS = 256


def block_shape(rows: int) -> tuple[int, int]:
    """The count and the width of the blocks that hold these rows with the least padding."""
    from fewterms._kernels.lanes import LANES

    count = max(1, -(-rows // _BLOCK_ROWS))
    return count, max(1, -(-rows // (count * LANES))) * LANES


def block_table(X: Floats, columns: Ints | None = None) -> Floats:
    """A table's columns as `[block, column, row]`, padded with copies of its last row."""
    from fewterms._kernels.rows import aligned_zeros

    chosen = range(X.shape[1]) if columns is None else columns.tolist()
    count, width = block_shape(len(X))
    full, rest = divmod(len(X), width)
    blocks = aligned_zeros(count, len(chosen), width)
    if count == 1 and len(X):  # A short table is copied at once, and a long one without a spare.
        values = X.T if columns is None else X.T[columns]
        blocks[0], blocks[0, :, : len(X)] = values[:, -1:], values
        return blocks
    for place, column in enumerate(chosen):
        blocks[:full, place] = X[: full * width, column].reshape(full, width)
        if full < count and len(X):
            blocks[full:, place] = X[-1, column]
            blocks[full, place, :rest] = X[full * width :, column]
    return blocks


def empty_plan(size: int) -> Ints:
    from fewterms._kernels.trees.interpreter import PLAN_WIDTH

    return np.zeros((size, PLAN_WIDTH), dtype=np.int64)


class _Layout(NamedTuple):
    """What follows from a tree's structure alone."""

    codes: Codes  # on its own columns alone
    columns: Ints
    height: int


@lru_cache(_REMEMBERED_LAYOUTS)
def _layout(structure: bytes, n_columns: int) -> _Layout:
    codes = np.frombuffer(structure, np.int32)
    check_tree(tree := Tree(codes, np.zeros(len(codes))), n_columns)
    used = tree.used_columns
    places = np.zeros(n_columns, dtype=np.int64)
    places[used] = np.arange(len(used))
    compact = tree.with_columns(places).codes
    return _Layout(compact, used, int(tree.heights.max()))


def _compact(tree: Tree, n_columns: int) -> tuple[Tree, _Layout]:
    """A checked copy of the tree on its own columns alone, whose values may be written to."""
    if tree.codes.ndim != 1 or tree.codes.shape != tree.values.shape:
        check_tree(tree, n_columns)
    layout = _layout(tree.codes.astype(np.int32, copy=False).tobytes(), n_columns)
    return Tree(layout.codes, tree.values.copy()), layout


class Linearisation:
    """A tree on a table, ready to be differentiated for one set of constants after another."""

    def __init__(self, tree: Tree, X: Floats, nodes: Ints | None = None) -> None:
        from fewterms._kernels.rows import aligned_zeros
        from fewterms._kernels.trees.interpreter import differentiate_tree

        self._differentiate = differentiate_tree
        self._tree, layout = _compact(tree, X.shape[1])
        self._constants = tree.constant_nodes
        self._nodes = self._constants if nodes is None else np.arange(tree.size)[nodes]
        self._rows = len(X)
        self._blocks = block_table(X, layout.columns)
        scratch, adjoints = aligned_zeros(2, tree.size, self._blocks.shape[2])
        self._room = empty_plan(tree.size), scratch, adjoints

    def at(self, constants: Floats | None = None) -> tuple[Floats, Floats]:
        """The values, and `[row, k]`, their derivatives by the value of the k-th of the nodes."""
        if constants is not None:
            self._tree.values[self._constants] = constants
        count, _, width = self._blocks.shape
        outputs = np.empty((len(self._nodes) + 1, count, width))
        codes, values = self._tree
        self._differentiate(codes, values, self._nodes, self._blocks, *self._room, outputs)
        rows = outputs.reshape(len(outputs), count * width)[:, : self._rows]
        return rows[-1], rows[:-1].T


def jacobian(tree: Tree, X: Floats, nodes: Ints | None = None) -> Floats:
    """`[row, k]`: the derivative by the value of the k-th of `nodes` (default: the constants)."""
    return Linearisation(tree, X, nodes).at()[1]


def enclose(tree: Tree, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """Bounds on the tree in each box `[box, column]`; not finite where it may be undefined."""
    from fewterms._kernels.lanes import LANES
    from fewterms._kernels.trees.interpreter import enclose_tree

    compact, layout = _compact(tree, lows.shape[1])
    count, used = len(lows), layout.columns
    width = -(-count // LANES) * LANES
    boxes = np.zeros((2, len(used), width))
    boxes[0, :, :count], boxes[1, :, :count] = lows[:, used].T, highs[:, used].T
    scratch = np.empty((2, layout.height, width))
    outputs = np.empty((2, width))
    enclose_tree(*compact, boxes, empty_plan(tree.size), scratch, outputs)
    return outputs[0, :count], outputs[1, :count]
