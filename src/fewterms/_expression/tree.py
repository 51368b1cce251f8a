"""A formula as two flat arrays in postfix order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.trees.operators import (
    ARITIES,
    BRED_OPERATORS,
    CONSTANT,
    OPERATORS,
    VARIABLE,
    Operator,
)

T = TypeVar("T")

Node = tuple[int, float]


class Tree(NamedTuple):
    codes: Codes
    values: Floats  # read at CONSTANT and NUMBER nodes only

    @classmethod
    def of(cls, nodes: Iterable[Node]) -> "Tree":
        codes, values = zip(*nodes, strict=True)
        return cls(np.array(codes, dtype=np.int32), np.array(values, dtype=np.float64))

    @property
    def size(self) -> int:
        return len(self.codes)

    @property
    def constant_nodes(self) -> Ints:
        return (self.codes == CONSTANT).nonzero()[0]

    @property
    def used_columns(self) -> Ints:
        read = {code - VARIABLE for code in self.codes.tolist() if code >= VARIABLE}
        return np.array(sorted(read), dtype=np.int64)

    @property
    def heights(self) -> Ints:
        """How many results wait on the stack after each node."""
        return np.cumsum(1 - ARITIES[np.minimum(self.codes, VARIABLE)])

    def with_constants(self, constants: Floats) -> "Tree":
        values = self.values.copy()
        values[self.constant_nodes] = constants
        return Tree(self.codes, values)

    def with_columns(self, columns: Ints) -> "Tree":
        """The tree that reads column `columns[j]` where this one reads column j."""
        codes = self.codes.copy()
        is_variable = codes >= VARIABLE
        codes[is_variable] = VARIABLE + columns[codes[is_variable] - VARIABLE]
        return Tree(codes, self.values)


def check_tree(tree: Tree, n_columns: int) -> None:
    """Raise ValueError unless the arrays are one whole tree that a kernel can safely run."""
    codes = tree.codes
    if codes.ndim != 1 or codes.shape != tree.values.shape or not len(codes):
        raise ValueError("A formula needs at least one node, and one value for each node.")
    if np.any((codes < 0) | ((codes >= len(OPERATORS)) & (codes < CONSTANT))):
        raise ValueError("The formula holds an unknown operator.")
    if codes.max() >= VARIABLE + n_columns:
        raise ValueError(f"The formula reads a column past the {n_columns} that there are.")
    heights = tree.heights
    if heights.min() < 1 or heights[-1] != 1:
        raise ValueError("The formula's operators and arguments do not add up to one tree.")


def fold(tree: Tree, leaf: Callable[[int], T], branch: Callable[[Operator, list[T]], T]) -> T:
    """Combine results from the leaves up, without recursion. `leaf` gets the node's position."""
    stack: list[T] = []
    for node, code in enumerate(tree.codes.tolist()):
        if code >= CONSTANT:
            stack.append(leaf(node))
        else:
            operator = OPERATORS[code]
            stack[-operator.arity :] = [branch(operator, stack[-operator.arity :])]
    return stack[0]


def check_operator_names(names: Iterable[str]) -> tuple[str, ...]:
    """A user's `operators`, each once and in the table's order."""
    known = BRED_OPERATORS
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ValueError(
            f"operators must be a list of names, such as ['add', 'mul'], not {names!r}."
        )
    chosen = list(names)
    for name in chosen:
        if name not in known:
            raise ValueError(f"Unknown operator {name!r}. The operators are: {' '.join(known)}.")
    if not chosen:
        raise ValueError("operators is empty; name at least one.")
    return tuple(name for name in known if name in chosen)
