"""What a user's own model adds to the syntax: functions, named curves and `top[Subject]`.

Functions and curves are written out as they are read, so nothing after the parser knows them.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from fewterms._columns.encoding import Encoding
from fewterms._common.limits import MAX_FORMULA_NODES, MAX_FUNCTIONS
from fewterms._common.settings import SettingError, must_be
from fewterms._expression.curves import CURVES
from fewterms._expression.parsing import (
    FUNCTIONS,
    FormulaParser,
    WrittenNode,
    check_text,
    read_either,
    suggestion,
)
from fewterms._expression.tokens import Token, quote, quote_columns, tokenize
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS, VARIABLE

_NAME = r"[^\W\d]\w*"
_HEAD = re.compile(rf"\s*({_NAME})\s*\(\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\)\s*")
_EXAMPLE = "a list such as ['sat(x, k) = x/(k + x)']"


class OwnFormula(NamedTuple):
    tree: Tree
    constant_names: tuple[str, ...]
    by: dict[str, str]  # for each constant that differs between groups, the column of their labels


class Definition(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    body: str


class _Function(NamedTuple):
    arguments: tuple[str, ...]
    nodes: list[WrittenNode]  # a code of -1 stands for the first argument, -2 for the second
    is_curve: bool = False  # then a call may leave out all but the first argument


def read_definitions(functions: object) -> list[Definition]:
    """From texts such as "sat(x, k) = x/(k + x)", or a dict from their left sides to the right."""
    if isinstance(functions, Mapping):
        functions = [f"{head} = {body}" for head, body in functions.items()]
    listed = [functions] if isinstance(functions, str) else [] if functions is None else functions
    if not isinstance(listed, Collection) or not all(isinstance(text, str) for text in listed):
        raise must_be("functions", _EXAMPLE, functions)
    if len(listed) > MAX_FUNCTIONS:
        raise SettingError("{functions} has {:,}; the limit is {}.", len(listed), MAX_FUNCTIONS)
    definitions: dict[str, Definition] = {}
    for text in listed:
        check_text(text)
        head, _, body = text.partition("=")
        if not (match := _HEAD.fullmatch(head)) or not body.strip():
            raise must_be("functions", _EXAMPLE, text[:80])
        name, arguments = match[1], tuple(map(str.strip, match[2].split(",")))
        if name in FUNCTIONS or name in definitions:
            raise SettingError("{functions} defines {!r}, which is a function already.", name)
        if len(set(arguments)) < len(arguments):
            raise SettingError("In {functions}, two arguments of {!r} have one name.", name)
        definitions[name] = Definition(name, arguments, body)
    return list(definitions.values())


def named_columns(texts: Iterable[str], columns: Sequence[str]) -> tuple[set[str], set[str]]:
    """The columns that these formulas mention, and those that they have in square brackets."""
    named, bracketed = set(), set()
    for text in texts:
        check_text(text)
        tokens = [Token("end", "", 0), *tokenize(quote_columns(text, columns))]
        for before, token in pairwise(tokens):
            if token.kind in ("name", "quoted"):
                named |= {token.text, token.text.partition("=")[0]}
                bracketed |= {token.text} if before[:2] == ("other", "[") else set()
    return named.intersection(columns), bracketed.intersection(columns)


class FormulaReader:
    """Reads formulas over a table's columns. A function may use those that are defined before."""

    def __init__(self, encoding: Encoding, definitions: Sequence[Definition] = ()) -> None:
        self.columns = encoding.names
        self.labelled = {column.name: column for column in encoding.columns if column.levels}
        self.functions: dict[str, _Function] = {}
        for name, arguments, body in definitions:
            self.functions[name] = _Function(arguments, self.nodes(body, arguments))

    def read(self, formula: str) -> OwnFormula:
        """A curve's name alone stands for that curve in the only column of numbers."""
        if (curve := formula.strip()) in CURVES and curve not in self.columns:
            numeric = [name for name in self.columns if name.split("=")[0] not in self.labelled]
            if len(numeric) != 1:
                raise ValueError(f"Say which column the curve is in: write {curve}(column).")
            formula = f"{curve}({quote(numeric[0])})"
        nodes = self.nodes(formula)
        written = [node.text.partition("[") for node in nodes if node.code == CONSTANT]
        by: dict[str, str] = {}
        for name, _, column in written:
            if by.setdefault(name, column[:-1]) != column[:-1]:
                raise ValueError(f"Write the constant {name} with the same [column] everywhere.")
        return OwnFormula(
            Tree.of((node.code, node.value) for node in nodes),
            tuple(name for name, _, _ in written),
            {name: column for name, column in by.items() if column},
        )

    def nodes(self, formula: str, arguments: tuple[str, ...] = ()) -> list[WrittenNode]:
        return read_either(
            formula,
            [*self.columns, *self.labelled],
            lambda text: OwnParser(text, self, arguments).nodes(),
        )


@cache
def _curve(name: str) -> _Function:
    constants, body = CURVES[name]
    arguments = ("x", *constants.split(", "))
    return _Function(arguments, FormulaReader(Encoding(())).nodes(body, arguments), is_curve=True)


def curve_in_column(name: str, column: int) -> tuple[Tree, tuple[str, ...]]:
    """A named curve in the column with this number, and the name of each of its constant nodes."""
    arguments, nodes, _ = _curve(name)
    leaves = [(VARIABLE + column, 0.0), *[(CONSTANT, 1.0)] * len(arguments)]
    tree = Tree.of(leaves[-1 - n.code] if n.code < 0 else (n.code, n.value) for n in nodes)
    return tree, tuple(arguments[-1 - node.code] for node in nodes if node.code < -1)


class OwnParser(FormulaParser):
    def __init__(self, formula: str, reader: FormulaReader, arguments: tuple[str, ...]) -> None:
        super().__init__(formula, reader.columns)
        self._reader, self._arguments = reader, arguments
        self._functions = (*FUNCTIONS, *reader.functions, *CURVES)
        self._taken = {token.text for token in self._tokens} | {*reader.columns, *reader.labelled}
        self._taken |= {node.text for each in reader.functions.values() for node in each.nodes}

    def nodes(self) -> list[WrittenNode]:
        self.run()
        return self._nodes

    def _is_power_of_e(self, token: Token) -> bool:
        return "e" not in self._arguments and super()._is_power_of_e(token)

    def _name(self, token: Token) -> WrittenNode:
        name = token.text
        if token.kind == "name" and name in self._arguments:
            return WrittenNode(-1 - self._arguments.index(name))
        if name in self._reader.labelled:
            self._fail(
                token,
                f"the column {name!r} holds labels, or tells groups apart, so it is no number. "
                f"For a constant in each group, write a[{quote(name)}].",
            )
        node = super()._name(token)
        if self._tokens[-1][:2] != ("other", "["):
            return node
        if node.code != CONSTANT:
            self._fail(token, f"only a constant can differ between groups, and {name!r} is none.")
        self._tokens.pop()
        column = self._tokens.pop()
        if column.kind not in ("name", "quoted"):
            self._unexpected(column, "the name of a column")
        if column.text not in self._reader.labelled:
            hint = suggestion(column.text, [*self._reader.labelled, *self._columns])
            self._fail(column, f"no column of groups is named {column.text!r}.{hint}")
        if (closing := self._tokens.pop())[:2] != ("other", "]"):
            self._unexpected(closing, "']'")
        return node._replace(text=f"{name}[{column.text}]")

    def _call(self, token: Token, count: int) -> None:
        name = token.text
        if name in FUNCTIONS:
            super()._call(token, count)
            return
        function = self._reader.functions.get(name) or _curve(name)
        if count != len(function.arguments) and not (function.is_curve and count == 1):
            alone = " or x alone" * function.is_curve
            listed = ", ".join(function.arguments)
            self._fail(token, f"{name} takes ({listed}){alone}, not {count} argument(s).")
        given = [self._popped() for _ in range(count)][::-1]
        given += [[self._fresh(constant)] for constant in function.arguments[count:]]
        parts = [given[-1 - node.code] if node.code < 0 else [node] for node in function.nodes]
        if len(self._nodes) + sum(map(len, parts)) > MAX_FORMULA_NODES:
            self._fail(token, f"written out, it has over the limit of {MAX_FORMULA_NODES:,} parts.")
        self._nodes += [node for part in parts for node in part]

    def _popped(self) -> list[WrittenNode]:
        """The last whole subtree."""
        nodes, missing = [], 1
        while missing:
            nodes.append(node := self._nodes.pop())
            missing += (OPERATORS[node.code].arity if 0 <= node.code < CONSTANT else 0) - 1
        return nodes[::-1]

    def _fresh(self, name: str) -> WrittenNode:
        """A curve's constant, numbered if its name is in use, as for a second peak."""
        number, free = 1, name
        while free in self._taken:
            number += 1
            free = f"{name}{number}"
        self._taken.add(free)
        return WrittenNode(CONSTANT, 1.0, free)
