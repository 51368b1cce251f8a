"""What a user's own model adds to the syntax: functions, named curves, groups and holes.

Functions and curves are written out as they are read, so nothing after the parser knows them.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from fewterms._columns.encoding import Encoding
from fewterms._common.limits import (
    MAX_FORMULA_NODES,
    MAX_FUNCTIONS,
    MAX_HOLE_ARGUMENTS,
    MAX_HOLE_CALLS,
    MAX_HOLES,
)
from fewterms._common.settings import SettingError, must_be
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
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, OPERATORS, VARIABLE

CURVES = {
    "line": ("intercept, slope", "intercept + slope*x"),
    "quadratic": ("b0, b1, b2", "b0 + b1*x + b2*x^2"),
    "power_law": ("scale, exponent", "scale*x^exponent"),
    "broken_line": (
        "intercept, slope, change, bend",
        "intercept + slope*x + change*max(x - bend, 0)",
    ),
    "michaelis_menten": ("vmax, km", "vmax*x/(km + x)"),
    "substrate_inhibition": ("vmax, km, ki", "vmax*x/(km + x + x^2/ki)"),
    "hill": ("vmax, k_half, n", "vmax*x^n/(k_half^n + x^n)"),
    "logistic4": ("final, initial, ec50, hill", "final + (initial - final)/(1 + (x/ec50)^hill)"),
    "logistic4_log": (
        "final, initial, log_ec50, hill",
        "final + (initial - final)/(1 + 10^(hill*(x - log_ec50)))",
    ),
    "logistic5": (
        "final, initial, middle, hill, asymmetry",
        "final + (initial - final)/(1 + (x/middle)^abs(hill))^asymmetry",
    ),
    "boltzmann": (
        "initial, final, middle, width",
        "initial + (final - initial)/(1 + exp((middle - x)/width))",
    ),
    "exponential_growth": ("initial, k", "initial*exp(k*x)"),
    "exponential_decay": ("initial, k", "initial*exp(-k*x)"),
    "decay_to_plateau": ("plateau, initial, k", "plateau + (initial - plateau)*exp(-k*x)"),
    "rise_to_plateau": ("plateau, k", "plateau*(1 - exp(-k*x))"),
    "two_phase_decay": ("slow, k_slow, fast, k_fast", "slow*exp(-k_slow*x) + fast*exp(-k_fast*x)"),
    "bateman": ("scale, ke, ka", "scale*(exp(-ke*x) - exp(-ka*x))"),
    "logistic_growth": ("top, k, middle", "top/(1 + exp(-k*(x - middle)))"),
    "gompertz": ("top, k, middle", "top*exp(-exp(-k*(x - middle)))"),
    "weibull": ("top, scale, shape", "top*(1 - exp(-(x/scale)^shape))"),
    "arrhenius": ("A, Ea", "A*exp(-Ea/(8.314462618*x))"),
    "gaussian_peak": ("height, centre, width", "height*exp(-((x - centre)/width)^2/2)"),
    "lorentzian_peak": ("height, centre, width", "height/(1 + ((x - centre)/width)^2)"),
    "sine_wave": ("amplitude, period, phase", "amplitude*sin(2*pi*x/period + phase)"),
}

_NAME = r"[^\W\d]\w*"
_HEAD = re.compile(rf"\s*({_NAME})\s*\(\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\)\s*")
_EXAMPLE = "a list such as ['sat(x, k) = x/(k + x)']"

_MISSPELT = 0.75  # difflib's likeness, which `sqr` has to `sqrt`
_SHORTEST_MISSPELLING = 3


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
        owner = self._reader.labelled.get(name.partition("=")[0])
        if owner and name not in self._columns and name == f"{owner.name}={owner.levels[0]}":
            self._nodes.append(WrittenNode(NUMBER, 1.0))  # The reference is none of the others.
            for other in owner.encoded_names:
                self._nodes += [
                    WrittenNode(VARIABLE + self._columns[other]),
                    WrittenNode(CODES["sub"]),
                ]
            return self._nodes.pop()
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
        self._holes: dict[str, int] = {}  # with their arguments' count, or 0 until it is read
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
