"""A tree together with the names of its leaves: all that is needed to write it down."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from fewterms._columns.encoding import Column, Encoding
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE

T = TypeVar("T")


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
