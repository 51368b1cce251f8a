"""Reading a user's formula into a tree, by the shunting-yard method, which needs no recursion."""

import difflib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from fewterms._common.limits import MAX_FORMULA_CHARACTERS, MAX_FORMULA_NESTING
from fewterms._expression.tokens import Token, quote_columns, tokenize
from fewterms._expression.tree import T, Tree
from fewterms._kernels.trees.operators import (
    CODES,
    COMPARISONS,
    CONSTANT,
    NUMBER,
    OPERATORS,
    VARIABLE,
)

# A minus that opens a term covers the whole product: -a*b is -(a*b), to the last bit. After
# *, / or ** it covers one factor.
_BRACKET, _COMPARISON, _SUM, _SIGNED_TERM, _PRODUCT, _SIGNED_FACTOR, _POWER = range(7)
_INFIX = {
    "+": ("add", _SUM),
    "-": ("sub", _SUM),
    "*": ("mul", _PRODUCT),
    "/": ("div", _PRODUCT),
    "**": ("pow", _POWER),
    "^": ("pow", _POWER),
    **{sign: (name, _COMPARISON) for name, sign in COMPARISONS.items()},
}
_SYNONYMS = {"ln": "log", "arctan": "atan", "arcsin": "asin", "arccos": "acos"}
FUNCTIONS = (*(name for name in CODES if name not in COMPARISONS), *_SYNONYMS, "log10")
# These may also name a constant, as in max*x/(k + x), or begin a column's name, as in `erf (mm)`.
_UNRESERVED = {"max", "min", "atan", "asin", "acos", "erf", "arctan", "arcsin", "arccos"}
_SUPERSCRIPTS = set("⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_POWER_HINT = "Write a power as x**2 or x^2."
_WHOLE_POWERS = {"2": "square", "3": "cube"}


class Parsed(NamedTuple):
    tree: Tree
    columns: tuple[str, ...]
    constant_names: tuple[str, ...]


class WrittenNode(NamedTuple):
    code: int
    value: float = 0.0
    text: str = ""


@dataclass
class _Pending:
    """An operator that waits for its last operand, or an open bracket."""

    name: str
    precedence: int
    token: Token
    arguments: int = 1


def parse(formula: str, columns: Sequence[str] | None) -> Parsed:
    """Names that are not `columns` are free constants. Without `columns`, all are columns."""
    return read_either(formula, columns or (), lambda text: FormulaParser(text, columns).run())


def check_text(formula: str) -> None:
    if not isinstance(formula, str):
        raise TypeError(f"A formula must be text, not {type(formula).__name__}.")
    if len(formula) > MAX_FORMULA_CHARACTERS:
        raise ValueError(
            f"The formula has {len(formula):,} characters; the limit is {MAX_FORMULA_CHARACTERS:,}."
        )
    if not formula.strip():
        raise ValueError("The formula is empty.")


def read_either(formula: str, columns: Sequence[str], read: Callable[[str], T]) -> T:
    """Backticks are awkward in a shell, so `a*T (°C)` is understood where nothing else fits."""
    check_text(formula)
    quoted = quote_columns(formula, columns)
    if quoted == formula or _unreserved_calls(quoted) < _unreserved_calls(formula):
        return read(quoted)
    try:
        return read(formula)
    except ValueError:
        return read(quoted)


def _unreserved_calls(formula: str) -> int:
    return sum(each.kind == "function" and each.text in _UNRESERVED for each in tokenize(formula))


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    close = [each for each in known if each != name and each.casefold() == name.casefold()]
    close = close or difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


class FormulaParser:
    def __init__(self, formula: str, columns: Sequence[str] | None) -> None:
        self._formula = formula
        self._tokens = list(tokenize(formula))[::-1]
        self._names_are_columns = columns is None
        self._columns = {name: index for index, name in enumerate(columns or ())}
        self._nodes: list[WrittenNode] = []
        self._pending: list[_Pending] = []
        self._nesting = 0
        self._functions: tuple[str, ...] = FUNCTIONS

    def run(self) -> Parsed:
        self._read_operand()
        while self._read_operator():
            self._read_operand()
        tree = Tree.of((node.code, node.value) for node in self._nodes)
        names = tuple(node.text for node in self._nodes if node.code == CONSTANT)
        return Parsed(tree, tuple(self._columns), names)

    def _read_operand(self) -> None:
        """Read signs and opening brackets, up to and including one number or name."""
        while True:
            token = self._tokens.pop()
            if token.kind == "number":
                return self._nodes.append(self._number(token, ""))
            if self._is_power_of_e(token):
                self._pending.append(_Pending("exp", _POWER, self._tokens.pop()))
            elif token.kind in ("name", "quoted"):
                return self._nodes.append(self._name(token))
            elif token.kind == "function" or _is(token, "("):
                self._open(token)
            elif _is(token, "-") and self._next_is_lone_number():
                return self._nodes.append(self._number(self._tokens.pop(), "-"))
            elif _is(token, "-"):
                in_product = self._pending and self._pending[-1].precedence >= _PRODUCT
                precedence = _SIGNED_FACTOR if in_product else _SIGNED_TERM
                self._pending.append(_Pending("neg", precedence, token))
            elif not _is(token, "+"):
                self._unexpected(token, "a number, a name or '('")

    def _read_operator(self) -> bool:
        """Read closing brackets, then an operator or a comma. False at the end of the formula."""
        while _is(token := self._tokens.pop(), ")"):
            self._close(token)
        if _is(token, *_INFIX):
            name, precedence = _INFIX[token.text]
            if precedence != _POWER:  # Powers group from the right.
                self._finish(max(precedence, _SUM))
            if (
                precedence == _COMPARISON
                and self._pending
                and self._pending[-1].name in COMPARISONS
            ):
                self._fail(token, "write a range as a product, such as (a < x)*(x < b).")
            self._pending.append(_Pending(name, precedence, token))
            return True
        self._finish(_COMPARISON)
        if _is(token, ",") and self._pending and self._pending[-1].token.kind == "function":
            self._pending[-1].arguments += 1
            return True
        if token.kind != "end":
            self._unexpected(token, "an operator")
        if self._pending:
            self._fail(self._pending[-1].token, "this bracket is never closed.")
        return False

    def _is_power_of_e(self, token: Token) -> bool:
        is_column = self._names_are_columns or "e" in self._columns
        return token[:2] == ("name", "e") and not is_column and _is(self._tokens[-1], "**", "^")

    def _next_is_lone_number(self) -> bool:
        return self._tokens[-1].kind == "number" and not _is(self._tokens[-2], "**", "^")

    def _number(self, token: Token, sign: str) -> WrittenNode:
        value = float(sign + token.text)
        if math.isinf(value):
            self._fail(token, "this number is too large.")
        return WrittenNode(NUMBER, value, sign + token.text)

    def _name(self, token: Token) -> WrittenNode:
        name = token.text
        if name not in self._columns:
            if token.kind == "name" and name in ("pi", "π"):
                return WrittenNode(NUMBER, math.pi)
            if self._names_are_columns:
                self._columns[name] = len(self._columns)
            elif token.kind == "quoted" or "." in name:
                self._fail(token, f"no column is named {name!r}.{suggestion(name, self._columns)}")
            elif _SUPERSCRIPTS & set(name):
                self._fail(token, f"no column is named {name!r}. {_POWER_HINT}")
            elif name in FUNCTIONS and name not in _UNRESERVED:
                self._fail(token, f"{name} is a function: write {name}(...).")
            else:
                return WrittenNode(CONSTANT, 1.0, name)
        return WrittenNode(VARIABLE + self._columns[name])

    def _open(self, token: Token) -> None:
        name = token.text
        if token.kind == "function" and name not in self._functions:
            plain = name.rpartition(".")[2].lower()
            if (plain := {"maximum": "max", "minimum": "min"}.get(plain, plain)) in FUNCTIONS:
                self._fail(token, f"unknown function {name!r}. Did you mean {plain!r}?")
            if hint := suggestion(name, self._functions[len(FUNCTIONS) :]):
                self._fail(token, f"unknown function {name!r}.{hint}")
            self._fail(
                token,
                f"unknown function {name!r}. Write * for a product and backticks around a column's "
                f"name; the functions are {', '.join(self._functions)}.",
            )
        self._nesting += 1
        if self._nesting > MAX_FORMULA_NESTING:
            self._fail(token, f"brackets are nested past the limit of {MAX_FORMULA_NESTING}.")
        self._pending.append(_Pending(name, _BRACKET, token))

    def _close(self, token: Token) -> None:
        self._finish(_COMPARISON)
        if not self._pending:
            self._fail(token, "this bracket was never opened.")
        bracket = self._pending.pop()
        self._nesting -= 1
        if bracket.token.kind == "function":
            self._call(bracket.token, bracket.arguments)

    def _call(self, token: Token, count: int) -> None:
        arity = OPERATORS[CODES[token.text]].arity if token.text in CODES else 1
        if count != arity:
            self._fail(token, f"{token.text} takes {arity} argument(s), not {count}.")
        self._emit(token.text)

    def _finish(self, precedence: int) -> None:
        while self._pending and self._pending[-1].precedence >= precedence:
            self._emit(self._pending.pop().name)

    def _emit(self, name: str) -> None:
        last = self._nodes[-1]
        if name == "pow" and last.code == NUMBER and last.text in _WHOLE_POWERS:
            self._nodes[-1] = _operator(_WHOLE_POWERS[last.text])
        elif name == "exp" and last == _operator("neg"):
            self._nodes[-1] = _operator("expneg")
        elif name == "log10":
            self._nodes += [_operator("log"), WrittenNode(NUMBER, math.log(10)), _operator("div")]
        else:
            self._nodes.append(_operator(_SYNONYMS.get(name, name)))

    def _unexpected(self, token: Token, expected: str) -> NoReturn:
        found = "the end" if token.kind == "end" else repr(token.text[:30])
        hint = ""
        if token.text == "=":
            hint = " Give only the right-hand side."
        elif token.text == "`":
            hint = " The closing backtick is missing."
        elif _SUPERSCRIPTS & set(token.text):
            hint = f" {_POWER_HINT}"
        elif token.text == ",":
            hint = " Decimals are written with a point."
        elif token.kind != "end" and (token.kind != "symbol" or token.text == "("):
            hint = " Write * for a product, and backticks around a name such as `flow rate`."
        self._fail(token, f"expected {expected} but found {found}.{hint}")

    def _fail(self, token: Token, problem: str) -> NoReturn:
        start, stop = max(0, token.position - 30), token.position + 30
        excerpt = self._formula[start:stop]
        excerpt = "..." * (start > 0) + excerpt + "..." * (stop < len(self._formula))
        raise ValueError(
            f"Cannot read the formula {excerpt!r} at character {token.position + 1}: {problem}"
        )


def _is(token: Token, *symbols: str) -> bool:
    return token.kind == "symbol" and token.text in symbols


def _operator(name: str) -> WrittenNode:
    return WrittenNode(CODES[name])
