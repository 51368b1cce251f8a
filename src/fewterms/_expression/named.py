"""A tree with the names of its leaves: how it is spelt, and how it reads a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Column, Encoding, plain_table, unmasked
from fewterms._common.arrays import Floats
from fewterms._common.limits import check_table_size
from fewterms._expression.building import subtrees
from fewterms._expression.parsing import suggestion
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE

T = TypeVar("T")

_SUMS, _PRODUCTS = (CODES["add"], CODES["sub"]), (CODES["mul"], CODES["div"])
_LONGEST_NAME = 40

_WHOLE_POWERS = {"square": 2.0, "cube": 3.0}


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


def canonical_form(formula: NamedTree) -> str:
    """The same text whatever the order and grouping of terms and factors, and wherever signs sit.

    Nothing is cancelled or multiplied out, so equal forms differ in value only by rounding.
    """
    return str(formula.visit(_Canonical()))


class _Form(NamedTuple):
    """A signed head with its parts. The parts of "add" and "mul" are in no order."""

    negative: bool
    head: str
    parts: list[str]

    def __str__(self) -> str:
        parts = sorted(self.parts) if self.head in ("add", "mul") else self.parts
        return f"{'-' if self.negative else '+'}{self.head}({','.join(parts)})"

    def negated(self) -> "_Form":
        return self._replace(negative=not self.negative)

    def magnitude(self) -> str:
        return str(self)[1:]

    def terms(self) -> list[str]:
        if self.head != "add":
            return [str(self)]
        if self.negative:
            return [("+" if term[0] == "-" else "-") + term[1:] for term in self.parts]
        return self.parts

    def factors(self) -> list[str]:
        return self.parts if self.head == "mul" else [self.magnitude()]


class _Canonical:
    def number(self, value: float) -> _Form:
        return _Form(repr(value).startswith("-"), "number", [repr(abs(value))])

    def constant(self, name: str, value: float) -> _Form:
        return _Form(False, "constant", [name])

    def variable(self, source: Input) -> _Form:
        return _Form(False, "variable", [str(source.index)])

    def apply(self, operator: str, operands: Sequence[_Form]) -> _Form:
        first, last = operands[0], operands[-1]
        if operator == "neg":
            return first.negated()
        if operator == "expneg":
            return self.apply("exp", [first.negated()])
        if operator in _WHOLE_POWERS:
            return self.apply("pow", [first, self.number(_WHOLE_POWERS[operator])])
        if operator in ("add", "sub"):
            terms = first.terms()  # Extended in place, which keeps a long sum linear in time.
            terms += (last.negated() if operator == "sub" else last).terms()
            return _Form(False, "add", terms)
        if operator in ("mul", "div"):
            factors = first.factors()
            factors += [f"/{last.magnitude()}"] if operator == "div" else last.factors()
            return _Form(first.negative != last.negative, "mul", factors)
        return _Form(False, operator, [str(operand) for operand in operands])


def read_inputs(formula: NamedTree, X: Any) -> Floats:
    """A matrix with one column for each of `formula.inputs`."""
    sources = formula.inputs.values()
    X = plain_table(X, only={name for each in sources for name in (each.name, each.column.name)})
    if isinstance(X, pd.Series) and len(formula.encoding.columns) > 1:
        X = X.to_frame().T.infer_objects()  # One row of a table.
    if isinstance(X, Mapping):
        columns = np.broadcast_arrays(*(np.atleast_1d(unmasked(each)) for each in X.values()))
        X = pd.DataFrame(dict(zip(X, columns, strict=True)))
    if not (isinstance(X, pd.DataFrame) and all(isinstance(label, str) for label in X.columns)):
        values = _as_matrix(formula.encoding, X)
        if values.dtype.kind in "fiub" and values.shape[1] == len(formula.encoding.names):
            return np.asarray(values[:, list(formula.inputs)], dtype=np.float64)
        X = _by_position(formula.encoding, values)
    check_table_size(len(X), len(formula.inputs))
    matrix = np.empty((len(X), len(sources)), order="F")
    for place, source in enumerate(sources):
        matrix[:, place] = _read(source, X)
    return matrix


def _as_matrix(encoding: Encoding, X: Any) -> np.ndarray:
    values = np.asarray(X)
    if values.ndim == 1 and len(encoding.columns) == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise ValueError(f"X must be a table of rows and columns, but has shape {values.shape}.")
    if values.dtype.kind in "cmM":
        raise ValueError(f"X must hold real numbers, not {values.dtype}.")
    check_table_size(*values.shape)
    return values


def _by_position(encoding: Encoding, values: np.ndarray) -> pd.DataFrame:
    names = [column.name for column in encoding.columns]
    if values.shape[1] != len(names):
        raise ValueError(f"X has {values.shape[1]} columns, but the formula takes {len(names)}.")
    return pd.DataFrame(values, columns=names)


def _read(source: Input, frame: pd.DataFrame) -> Floats:
    """A level's indicator is made from its column, unless the frame has the indicator itself."""
    column = (
        Column(source.name)
        if source.level is not None and source.name in frame.columns
        else source.column
    )
    if column.name not in frame.columns:
        hint = suggestion(column.name, list(frame.columns))
        raise ValueError(f"The formula needs the column {column.name!r}, which X lacks.{hint}")
    values = frame[[column.name]]
    if values.shape[1] > 1:
        raise ValueError(f"More than one column of X is named {column.name!r}.")
    return Encoding((column,)).encode(values)[:, column.encoded_names.index(source.name)]
