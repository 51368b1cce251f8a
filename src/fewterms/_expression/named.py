"""A tree together with the names of its leaves: all that is needed to write it down."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Protocol, TypeVar

import numpy as np

from fewterms._columns.encoding import Column, Encoding
from fewterms._expression.building import subtrees
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE

T = TypeVar("T")

_SUMS, _PRODUCTS = (CODES["add"], CODES["sub"]), (CODES["mul"], CODES["div"])
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Input:
    """What a variable reads: a column of the table, or whether that column holds one level."""

    name: str
    index: int  # Among the variables.
    position: int  # Among the table's columns.
    column: Column
    level: str | None


class Visitor(Protocol[T]):
    """Builds a result from the leaves up."""

    def number(self, value: float) -> T: ...

    def constant(self, name: str, value: float) -> T: ...

    def variable(self, source: Input) -> T: ...

    def apply(self, operator: str, operands: Sequence[T]) -> T: ...


@dataclass(frozen=True, eq=False)
class NamedTree:
    """`constant_names` has one name for each CONSTANT node. Free constants are shown by name."""

    tree: Tree
    encoding: Encoding
    constant_names: tuple[str, ...]
    free: bool

    @cached_property
    def inputs(self) -> dict[int, Input]:
        """The variables that the tree uses, by index, in order."""
        sources = self.encoding.sources
        found = {}
        for index in self.tree.used_columns.tolist():
            position = int(sources[index])
            column = self.encoding.columns[position]
            offset = index - int(np.searchsorted(sources, position))
            level = column.indicated_levels[offset] if column.levels else None
            found[index] = Input(column.encoded_names[offset], index, position, column, level)
        return found

    def visit(self, visitor: Visitor[T]) -> T:
        names = iter(self.constant_names)

        def leaf(node: int) -> T:
            code, value = int(self.tree.codes[node]), float(self.tree.values[node])
            if code >= VARIABLE:
                return visitor.variable(self.inputs[code - VARIABLE])
            if code == CONSTANT and self.free:
                return visitor.constant(next(names), value)
            return visitor.number(value)

        return fold(self.tree, leaf, lambda operator, each: visitor.apply(operator.name, each))


def telling_names(tree: Tree, encoding: Encoding) -> tuple[str, ...]:
    """In a sum, `intercept` and such as `b_age`. Any other constants are c0, c1 and so on."""
    parts, wishes = subtrees(tree), {}
    is_sum = tree.codes[-1] in _SUMS
    waiting = [tree.size - 1] if is_sum else []
    while waiting:
        leading = root = waiting.pop()
        if tree.codes[root] in _SUMS:
            waiting += [root - 1, root - 1 - parts[root - 1].size]
            continue
        while tree.codes[leading] in _PRODUCTS:
            leading -= 1 + parts[leading - 1].size
        read = "_".join(encoding.names[at] for at in parts[root].used_columns)
        wishes[leading] = re.sub(r"\W+", "_", f"b_{read}").rstrip("_") if read else "intercept"
    taken, names = {column.name for column in encoding.columns} | set(encoding.names), []
    numbered = map("c{}".format, count())
    for node in tree.constant_nodes.tolist():
        wish = wishes.get(node, "")
        is_fit = wish.isidentifier() and len(wish) <= _LONGEST_NAME
        options = chain([wish], (f"{wish}_{at}" for at in count(2))) if is_fit else numbered
        names.append(next(name for name in options if name not in taken))
        taken.add(names[-1])
    return tuple(names)
