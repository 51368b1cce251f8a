"""A spreadsheet formula for one row, to be filled down."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from fewterms._columns.encoding import Column
from fewterms._common.wording import column_letters
from fewterms._export.infix import Binding, Dialect, Labels, Levels, Piece, digits
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

# Excel's own limits.
_MAX_CHARACTERS = 8192
_MAX_NESTING = 64
_MAX_ARGUMENTS = 255
_MAX_COLUMNS = 16_384
_MAX_STRING = 255

_CELL = re.compile(r"\$?[A-Za-z]{1,3}\$?[0-9]+")
_FACTOR = re.compile(r"([0-9]+\.?[0-9]*(e[-+]?[0-9]+)?)?")
_MAY_BE_RETYPED = re.compile(r" *([-+($€£¥.]*[0-9]|(?i:true|false) *$)")


def write_excel(
    formula: NamedTree, labels: Labels, *, cells: Mapping[str, str] | None = None
) -> str:
    """`cells` says where each column's value is; by default they fill row 2 from column A."""
    places = {source.column: _place(source, cells) for source in formula.inputs.values()}
    text = formula.visit(_Excel(places, labels)).text
    # A spreadsheet would take a blank cell for 0, and text such as 1-2 for a date. COUNT would
    # rule out both, but also TRUE and FALSE.
    numeric = [
        cell
        for each, (cell, factor) in places.items()
        if not (each.levels or factor or each.origin)
    ]
    batches = (numeric[i : i + _MAX_ARGUMENTS] for i in range(0, len(numeric), _MAX_ARGUMENTS))
    checks = [f"COUNTA({','.join(batch)})={len(batch)}" for batch in batches]
    if numeric:
        checks.append(f"NOT({'+'.join(f'ISTEXT({cell})' for cell in numeric)})")
    checks += [f'{cell}<>""' for cell, _ in places.values() if cell not in numeric]
    for column, levels in labels.items():
        # A spreadsheet may make one value of two labels, such as 1-2 and 1/2.
        matches = "+".join(_matches(places[column][0], levels, level) for level in levels.texts)
        checks.append(matches + ("<2" if levels.allows_new else "=1"))
    if checks:
        text = f"IF({_joined('AND', checks)},{text},NA())"
    _check_length(f"={text}")
    _check_nesting(text)
    return f"={text}"


def _matches(cell: str, levels: Levels, level: str) -> str:
    """Whether a cell is this level: as text, or as what a spreadsheet makes of that text."""
    own, texts = cell, levels.texts[level]
    if levels.may_trim:
        own, texts = f"TRIM({cell})", [re.sub(" +", " ", text).strip(" ") for text in texts]
    # A comparison with = would ignore case.
    as_text = _joined("OR", [f"EXACT({own},{_string(text)})" for text in dict.fromkeys(texts)])
    if level in levels.values:
        as_value = f"N({cell})={digits(levels.values[level]).upper()}"
    elif _MAY_BE_RETYPED.match(level):  # A date, a percentage or a sum, in the user's own locale.
        as_value = f"IFERROR(VALUE({_string(level)})={cell},FALSE)"
    else:
        return as_text
    return f"IF(ISTEXT({cell}),{as_text},{as_value})"


def _string(text: str) -> str:
    """In parts that are short enough, even if each letter counts twice, as emoji and quotes do."""
    step = _MAX_STRING // 2
    parts = (text[at : at + step].replace('"', '""') for at in range(0, len(text) or 1, step))
    return "&".join(f'"{part}"' for part in parts)


class _Excel(Dialect):
    plus, minus, power_sign = "+", "-", "^"
    functions: ClassVar = {"log": "ln"}

    def __init__(self, places: Mapping[Column, tuple[str, str]], labels: Labels) -> None:
        self._places, self._labels = places, labels
        # The indicator of a new group names every level again, which Excel has little room for.
        self._never = {
            "1" + "".join(f"-N({_matches(places[column][0], levels, k)})" for k in levels.texts)
            for column, levels in labels.items()
            if not levels.allows_new
        }

    def variable(self, source: Input) -> Piece:
        cell, factor = self._places[source.column]
        if source.level is not None:
            return Piece(f"N({_matches(cell, self._labels[source.column], source.level)})")
        if origin := source.column.origin:
            return Piece(f"({cell}-DATE({','.join(str(int(n)) for n in origin[:10].split('-'))}))")
        return Piece(f"(VALUE({cell})*{factor})" if factor else cell)

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        """Of the difference, since a cell's TRUE would compare as larger than any number."""
        return Piece(f"N({self.on_sub(left, right).text}{sign}0)")

    def magnitude(self, value: float) -> Piece:
        return Piece(digits(value).upper())

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().apply(operator, operands)
        _check_length(piece.text)
        return self.number(0.0) if piece.text in self._never else piece

    def call(self, name: str, *arguments: Piece) -> Piece:
        texts = [argument.text for argument in arguments]
        if name in ("max", "min", "erf"):  # These do not read a cell's TRUE as 1.
            texts = [f"N({text})" if _CELL.fullmatch(text) else text for text in texts]
        listed = ",".join(texts)
        return Piece(f"{self.functions.get(name, name).upper()}({listed})")

    def negated(self, piece: Piece) -> Piece:
        # A leading minus binds before a power: -A2^2 is (-A2)^2.
        return Piece("-" + self.operand(piece, Binding.ATOM), Binding.SIGNED)

    def on_pdiv(self, left: Piece, right: Piece) -> Piece:
        return self._protected(right, self.on_div(left, right), 1.0)

    def on_plog(self, piece: Piece) -> Piece:
        return self._protected(piece, self.call("log", self.call("abs", piece)), 0.0)

    def _protected(self, argument: Piece, usual: Piece, otherwise: float) -> Piece:
        test = Piece(f"ABS({argument.text})>{self.number(PROTECTION_THRESHOLD).text}")
        return self.call("if", test, usual, self.number(otherwise))


def _place(source: Input, cells: Mapping[str, str] | None) -> tuple[str, str]:
    """A column's cell, and any factor from the number that it holds to the formula's."""
    name = source.column.name
    if cells is None and source.position < _MAX_COLUMNS:
        return f"{column_letters(source.position)}2", ""
    if cells is None or name not in cells:
        raise ValueError(f"Say in `cells` which cell holds the column {name!r}.")
    cell, _, factor = cells[name].partition("*")
    if factor == "nan":
        raise ValueError(
            f"Column {name!r} mixes times or percentages with other numbers, and a spreadsheet "
            "holds these on different scales. Write its cells in one way, and fit again."
        )
    if not _CELL.fullmatch(cell) or not _FACTOR.fullmatch(factor):
        raise ValueError(f"{cells[name]!r} is not the address of a cell, such as 'B2'.")
    return cell, factor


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
