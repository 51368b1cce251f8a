"""Reading a template: a formula in which each unknown function is a hole for the search."""

import difflib
from typing import NamedTuple

from fewterms._common.limits import MAX_HOLE_ARGUMENTS, MAX_HOLE_CALLS, MAX_HOLES
from fewterms._expression.own_formulas import FormulaReader, OwnParser
from fewterms._expression.parsing import WrittenNode, read_either
from fewterms._expression.tokens import Token
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE

_MISSPELT = 0.75  # difflib's likeness, which `sqr` has to `sqrt`
_SHORTEST_MISSPELLING = 3


class HoleCall(NamedTuple):
    hole: str
    arguments: tuple[Tree, ...]


class Template(NamedTuple):
    """Its tree reads the k-th of `calls` as the k-th column after the table's."""

    tree: Tree
    constant_names: tuple[str, ...]
    calls: tuple[HoleCall, ...]


def read_template(text: str, reader: FormulaReader) -> Template:
    columns = [*reader.columns, *reader.labelled]
    return read_either(text, columns, lambda each: _TemplateParser(each, reader).template())


def _tree(nodes: tuple[WrittenNode, ...] | list[WrittenNode]) -> Tree:
    return Tree.of((node.code, node.value) for node in nodes)


class _TemplateParser(OwnParser):
    def __init__(self, formula: str, reader: FormulaReader) -> None:
        super().__init__(formula, reader, ())
        self._holes: dict[
            str, int
        ] = {}  # with the number of their arguments, or 0 until it is read
        self._calls: dict[tuple[str, tuple[tuple[WrittenNode, ...], ...]], int] = {}
        self._first_call = VARIABLE + len(reader.columns)

    def template(self) -> Template:
        nodes = self.nodes()
        calls = (HoleCall(hole, tuple(map(_tree, arguments))) for hole, arguments in self._calls)
        names = tuple(node.text for node in nodes if node.code == CONSTANT)
        return Template(_tree(nodes), names, tuple(calls))

    def _open(self, token: Token) -> None:
        if token.kind == "function" and token.text not in self._functions and self._is_hole(token):
            if len(self._holes) == MAX_HOLES:
                self._fail(token, f"a template may have at most {MAX_HOLES} unknown functions.")
            self._holes[token.text] = 0
            self._functions += (token.text,)
        super()._open(token)

    def _is_hole(self, token: Token) -> bool:
        """A column before a bracket, or a misspelt function, must not become one without a word."""
        name, known = token.text, [each for each in self._functions if each not in self._holes]
        if name in self._columns:
            self._fail(token, f"{name!r} is a column. Write * for a product.")
        if len(name) >= _SHORTEST_MISSPELLING:
            for near in difflib.get_close_matches(name.lower(), known, 1, _MISSPELT):
                hint = f"Did you mean {near!r}? If it is a hole, give it another name."
                self._fail(token, f"unknown function {name!r}. {hint}")
        return "." not in name and name.lower() not in known

    def _call(self, token: Token, count: int) -> None:
        if (name := token.text) not in self._holes:
            super()._call(token, count)
            return
        if self._holes[name] not in (0, count):
            self._fail(token, f"{name} has {self._holes[name]} argument(s) elsewhere, not {count}.")
        if count > MAX_HOLE_ARGUMENTS:
            self._fail(token, f"{name} may have at most {MAX_HOLE_ARGUMENTS} arguments.")
        self._holes[name] = count
        arguments = tuple(tuple(self._popped()) for _ in range(count))[::-1]
        for nodes in arguments:
            self._check_argument(token, nodes)
        place = self._calls.setdefault((name, arguments), len(self._calls))
        if len(self._calls) > MAX_HOLE_CALLS:
            self._fail(token, f"unknown functions may be called in at most {MAX_HOLE_CALLS} ways.")
        self._nodes.append(WrittenNode(self._first_call + place))

    def _check_argument(self, token: Token, nodes: tuple[WrittenNode, ...]) -> None:
        for node in nodes:
            if node.code == CONSTANT:
                self._fail(
                    token,
                    f"{node.text!r} is no column. An unknown function takes columns, or formulas "
                    "of them, and finds its own constants.",
                )
            if node.code >= self._first_call:
                self._fail(token, "one unknown function cannot stand inside another.")
        if not any(node.code >= VARIABLE for node in nodes):
            self._fail(token, f"each argument of {token.text} needs a column.")
