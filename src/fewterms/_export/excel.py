"""A spreadsheet formula for one row, to be filled down."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from fewterms._common.addresses import column_letters
from fewterms._export.infix import Binding, Dialect, Piece, digits
from fewterms._export.levels import level_number, spellings
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

# Excel's own limits.
_MAX_CHARACTERS = 8192
_MAX_NESTING = 64
_MAX_ARGUMENTS = 255
_MAX_COLUMNS = 16_384

_CELL = re.compile(r"\$?[A-Za-z]{1,3}\$?[0-9]+")


def write(formula: NamedTree, *, cells: Mapping[str, str] | None = None) -> str:
    """`cells` says where each column's value is; by default they fill row 2 from column A."""
    sources = {source.column: source for source in formula.inputs.values()}
    places = {column: _cell(source, cells) for column, source in sources.items()}
    text = formula.visit(_Excel({column.name: cell for column, cell in places.items()})).text
    # A spreadsheet would take a blank cell for 0, and text such as 1-2 for a date. COUNT would
    # rule out both, but also TRUE and FALSE.
    numeric = [cell for column, cell in places.items() if not column.levels]
    batches = (numeric[i : i + _MAX_ARGUMENTS] for i in range(0, len(numeric), _MAX_ARGUMENTS))
    checks = [f"COUNTA({','.join(batch)})={len(batch)}" for batch in batches]
    if numeric:
        checks.append(f"NOT({'+'.join(f'ISTEXT({cell})' for cell in numeric)})")
    checks += [f'{cell}<>""' for column, cell in places.items() if column.levels]
    if checks:
        text = f"IF({_joined('AND', checks)},{text},NA())"
    _check_length(f"={text}")
    _check_nesting(text)
    return f"={text}"


class _Excel(Dialect):
    plus, minus = "+", "-"
    functions: ClassVar = {"log": "ln"}

    def __init__(self, cells: Mapping[str, str]) -> None:
        self._cells = cells

    def variable(self, source: Input) -> Piece:
        cell = self._cells[source.column.name]
        if source.level is None:
            return Piece(cell)
        # A comparison with = would ignore case.
        levels = (level.replace('"', '""') for level in spellings(source))
        matches = [f'EXACT({cell},"{level}")' for level in levels]
        # As text, a number or TRUE is in the language of the user's computer.
        if (number := level_number(source)) is not None:
            matches.append(f"{cell}={self.number(number).text}")
        elif set(source.column.seen_levels) <= {"False", "True"}:
            matches.append(f"{cell}={source.level.upper()}")
        return Piece(f"IF({_joined('OR', matches)},1,0)")

    def magnitude(self, value: float) -> Piece:
        return Piece(digits(value).upper())

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().apply(operator, operands)
        _check_length(piece.text)
        return piece

    def call(self, name: str, *arguments: Piece) -> Piece:
        texts = [argument.text for argument in arguments]
        if name in ("max", "min", "erf"):  # These do not read a cell's TRUE as 1.
            texts = [f"N({text})" if _CELL.fullmatch(text) else text for text in texts]
        listed = ",".join(texts)
        return Piece(f"{self.functions.get(name, name).upper()}({listed})")

    def negated(self, piece: Piece) -> Piece:
        # A leading minus binds before a power: -A2^2 is (-A2)^2.
        return Piece("-" + self.operand(piece, Binding.ATOM), Binding.SIGNED)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        return self.power(base, "^", exponent)

    def on_pdiv(self, left: Piece, right: Piece) -> Piece:
        return self._protected(right, self.on_div(left, right), 1.0)

    def on_plog(self, piece: Piece) -> Piece:
        return self._protected(piece, self.call("log", self.call("abs", piece)), 0.0)

    def _protected(self, argument: Piece, usual: Piece, otherwise: float) -> Piece:
        test = Piece(f"ABS({argument.text})>{self.number(PROTECTION_THRESHOLD).text}")
        return self.call("if", test, usual, self.number(otherwise))


def _cell(source: Input, cells: Mapping[str, str] | None) -> str:
    name = source.column.name
    if cells is None and source.position < _MAX_COLUMNS:
        return f"{column_letters(source.position)}2"
    if cells is None or name not in cells:
        raise ValueError(f"Say in `cells` which cell holds the column {name!r}.")
    if not _CELL.fullmatch(cells[name]):
        raise ValueError(f"{cells[name]!r} is not the address of a cell, such as 'B2'.")
    return cells[name]


def _joined(function: str, tests: list[str]) -> str:
    return tests[0] if len(tests) == 1 else f"{function}({','.join(tests)})"


def _check_length(text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(
            f"This formula is too long for Excel, which takes {_MAX_CHARACTERS:,} characters."
        )


def _check_nesting(text: str) -> None:
    is_call: list[bool] = []
    for mark in re.findall(r"[A-Z]?\(|\)", re.sub(r'"[^"]*"', "", text)):
        if mark == ")":
            is_call.pop()
        else:
            is_call.append(mark != "(")
        if sum(is_call) > _MAX_NESTING:
            raise ValueError(f"This formula nests more than the {_MAX_NESTING} functions of Excel.")
