"""A finished formula's values, slopes and bounds, by NumPy alone, so that nothing is compiled.

The values have the bits of the Python export.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._expression.tree import Tree, check_tree, fold
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS, VARIABLE, Operator, Span

# A tape takes as many rows at once as keep its values in the cache.
_KEPT_CELLS, _FEWEST_ROWS = 2**17, 512
_REMEMBERED_TAPES = 256
_NO_NODES = np.arange(0)


def leaf_values(tree: Tree, X: Floats, node: int) -> Floats:
    """A leaf's column of X, or its number."""
    column = tree.codes[node] - VARIABLE
    return X[:, column] if column >= 0 else tree.values[node]


@np.errstate(all="ignore")
def numpy_values(tree: Tree, X: Floats) -> Floats:
    """The tree's value on each row of X."""
    tape, values = tape_of(tree, _NO_NODES, X.shape[1]), np.empty(len(X))
    for rows in _blocks(len(X), tape.kept):
        values[rows] = tape.at(tree.values, X[rows].T)[0]
    return values


def _blocks(rows: int, nodes: int) -> Iterator[slice]:
    step = max(_FEWEST_ROWS, _KEPT_CELLS // nodes)
    return (slice(start, start + step) for start in range(0, rows, step))


class Tape:
    """A tree's operations in order: run forward for its value, and backward for its slopes."""

    def __init__(self, codes: Codes, nodes: Ints) -> None:
        """The slopes are those by the values of these `nodes`."""
        self._nodes, self._root = nodes.tolist(), len(codes) - 1
        self._steps: list[tuple[int, Operator, list[int]]] = []
        self._reads: list[tuple[int, int]] = []
        waiting: list[int] = []
        leading, height = set(self._nodes), 1
        for node, code in enumerate(codes.tolist()):
            if code >= VARIABLE:
                self._reads.append((node, code - VARIABLE))
            elif code < CONSTANT:
                children = [waiting.pop() for _ in range(OPERATORS[code].arity)][::-1]
                self._steps.append((node, OPERATORS[code], children))
                leading.update([] if leading.isdisjoint(children) else [node])
            waiting.append(node)
            height = max(height, len(waiting))
        self._leading = leading
        self.kept = len(codes) if self._nodes else height  # values at once
        self._way_back = [step for step in self._steps[::-1] if not leading.isdisjoint(step[2])]

    def at(self, numbers: Iterable[Any], columns: Floats) -> tuple[Any, list[Any]]:
        """Given each node's number and each column's values, all of which must broadcast."""
        values = list(numbers)
        for node, column in self._reads:
            values[node] = columns[column]
        for node, operator, children in self._steps:
            values[node] = operator.value(*[values[child] for child in children])
            if not self._nodes:
                values[children[0]] = values[children[-1]] = None
        adjoints: dict[int, Any] = {self._root: 1.0}
        for node, operator, children in self._way_back:
            slopes = operator.slopes(*[values[child] for child in children], values[node])
            for child, slope in zip(
                children, slopes if operator.arity > 1 else [slopes], strict=True
            ):
                if child in self._leading:
                    adjoints[child] = adjoints[node] * slope
        return values[-1], [adjoints[node] for node in self._nodes]


@lru_cache(_REMEMBERED_TAPES)
def _tape(codes: bytes, nodes: bytes, n_columns: int) -> Tape:
    structure = np.frombuffer(codes, np.int32)
    check_tree(Tree(structure, np.zeros(len(structure))), n_columns)
    return Tape(structure, np.frombuffer(nodes, np.int64))


def tape_of(tree: Tree, nodes: Ints, n_columns: int) -> Tape:
    if tree.codes.shape != tree.values.shape or tree.codes.ndim != 1:
        check_tree(tree, n_columns)
    return _tape(tree.codes.astype(np.int32).tobytes(), nodes.astype(np.int64).tobytes(), n_columns)


class NumpyLinearisation:
    """A tree on a table, ready to be differentiated for one set of constants after another."""

    def __init__(self, tree: Tree, X: Floats, nodes: Ints | None = None) -> None:
        self._constants, self._numbers, self._X = tree.constant_nodes, tree.values.copy(), X
        self._nodes = self._constants if nodes is None else nodes
        self._tape = tape_of(tree, self._nodes, X.shape[1])

    @np.errstate(all="ignore")
    def at(self, constants: Floats | None = None) -> tuple[Floats, Floats]:
        """The values, and `[row, k]`, their derivatives by the value of the k-th of the nodes."""
        if constants is not None:
            self._numbers[self._constants] = constants
        outputs = np.empty((len(self._nodes) + 1, len(self._X)))
        for rows in _blocks(len(self._X), self._tape.kept):
            values, slopes = self._tape.at(self._numbers, self._X[rows].T)
            for output, each in zip(outputs, [*slopes, values], strict=True):
                output[rows] = each
        return outputs[-1], outputs[:-1].T


def numpy_slopes(tree: Tree, X: Floats, nodes: Ints) -> tuple[Floats, Floats]:
    return NumpyLinearisation(tree, X, nodes).at()


@np.errstate(all="ignore")
def numpy_bounds(tree: Tree, lows: Floats, highs: Floats) -> Span:
    """Bounds on the tree in each box `[box, column]`; not finite where it may be undefined."""

    def leaf(node: int) -> Span:
        return Span(leaf_values(tree, lows, node), leaf_values(tree, highs, node))

    def branch(operator: Operator, spans: list[Span]) -> Span:
        taint = sum(end for span in spans for end in span) * 0.0  # NaN unless all are finite
        return Span(*(end + taint for end in operator.interval(*spans)))

    return Span(*(np.broadcast_to(end, len(lows)) for end in fold(tree, leaf, branch)))
