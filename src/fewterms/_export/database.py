"""What the four engines' dialects share. A row that has no value gives NULL, and stops no query."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fewterms._export.infix import Binding, Extremes, Piece
from fewterms._export.levels import level_number, spellings
from fewterms._export.sql import Sql, quoted
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import CODES, OPERATORS

_LOG_OF_LARGEST = math.log(sys.float_info.max)

_DOMAINS = {"log": "{} > 0", "sqrt": "{} >= 0", "asin": "ABS({}) <= 1", "acos": "ABS({}) <= 1"}


def literal(piece: Piece) -> float | None:
    """The piece's value, if it is a number."""
    if piece.starts_with_number:
        with suppress(ValueError):
            return float(piece.text)
    return None


def check_case_is_not_needed(formula: NamedTree, engine: str) -> None:
    """An engine that ignores case would read the column `t` for `T`."""
    counts = Counter(column.name.lower() for column in formula.encoding.columns)
    for name in (source.column.name for source in formula.inputs.values()):
        if counts[name.lower()] > 1:
            raise ValueError(
                f"{engine} cannot tell {name!r} from a column that differs only in letter case. "
                "Rename one of them."
            )


class Database(Sql):
    """A subclass says how a column is read as a number and as text."""

    name_mark = '"'
    null = "NULL"
    stops_outside_domains = False  # Rather than giving NULL for LN(-1) or 1/0.
    stops_at_overflow = False

    def as_number(self, column: str) -> str:
        """A double. True is 1, and a blank or a word is NULL or an error, never 0."""
        raise NotImplementedError

    def as_text(self, column: str) -> str:
        """Text that compares letter for letter."""
        return f"CAST({column} AS TEXT)"

    def string(self, text: str) -> str:
        return quoted(text, "'")

    def double(self, value: float) -> str:
        """A number that has no operand beside it to give it a type."""
        return self.number(value).text

    def unless_zero(self, divisor: str) -> str:
        return f"NULLIF({divisor}, 0)"

    def variable(self, source: Input) -> Piece:
        column = quoted(source.column.name, self.name_mark)
        if source.level is None:
            return Piece(self.as_number(column))
        text = self.as_text(column)
        matches = f"{text} IN ({', '.join(map(self.string, spellings(source)))})"
        if (value := level_number(source)) is not None:
            matches += f" OR {self.as_number(column)} = {self.number(value).text}"
        is_filled = f"{column} IS NOT NULL" if "" in source.column.levels else f"{text} <> ''"
        one, zero = self.double(1.0), self.double(0.0)
        return Piece(f"CASE WHEN {matches} THEN {one} WHEN {is_filled} THEN {zero} END")

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        values = [literal(operand) for operand in operands]
        if None not in values:  # An engine may work these out in decimals.
            with np.errstate(all="ignore"):
                value = float(OPERATORS[CODES[operator]].value(*np.array(values)))
            return self.number(value) if math.isfinite(value) else Piece(self.null)
        piece = super().apply(operator, operands)
        if self.stops_at_overflow and operator in ("add", "sub", "mul") and any(values):
            return _keeping_overflow(piece, operator, operands)
        return piece

    def call(self, name: str, *arguments: Piece) -> Piece:
        first = arguments[0].text
        if self.stops_outside_domains and name in _DOMAINS:
            arguments = (Piece(f"CASE WHEN {_DOMAINS[name].format(first)} THEN {first} END"),)
        piece = super().call(name, *arguments)
        if self.stops_at_overflow and name == "exp":
            return piece._replace(extremes=Extremes(exponent=first, limit=_LOG_OF_LARGEST))
        return piece

    def on_div(self, left: Piece, right: Piece) -> Piece:
        quotient, extremes = self.quotient(left, right), right.extremes
        if not extremes.exponent:
            return quotient
        # The far side of a logistic curve: the divisor is past the largest double.
        is_past = f"{extremes.exponent} > {self.number(extremes.limit).text}"
        zero = self.product(left, self.times, self.double(0.0)).text
        return Piece(f"CASE WHEN {is_past} THEN {zero} ELSE {quotient.text} END")

    def quotient(self, left: Piece, right: Piece) -> Piece:
        if self.stops_outside_domains and not literal(right):
            right = Piece(self.unless_zero(right.text))
        return super().on_div(left, right)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        power, value = self.call("pow", base, exponent), literal(exponent)
        a, b = base.text, self.operand(exponent, Binding.ATOM)
        if value is None:
            domain = f"{a} > 0 OR {a} = 0 AND {b} >= 0 OR {a} < 0 AND {b} = FLOOR({b})"
        elif value.is_integer():
            domain = f"{a} <> 0" if value < 0 else ""
        else:
            domain = f"{a} > 0" if value < 0 else f"{a} >= 0"
        return Piece(f"CASE WHEN {domain} THEN {power.text} END") if domain else power


def _keeping_overflow(piece: Piece, operator: str, operands: Sequence[Piece]) -> Piece:
    """c + exp(z) overflows where exp(z) does, and c*exp(z) a little sooner."""
    number, other = operands if literal(operands[0]) else operands[::-1]
    factor = abs(float(number.text)) if operator == "mul" else 1.0
    limit = other.extremes.limit - math.log(max(factor, 1.0))
    return piece._replace(extremes=other.extremes._replace(limit=limit))


def with_exponent(value: float) -> Piece:
    """Without one, DuckDB and MySQL take a number for a decimal of limited length."""
    return Piece(repr(value) if "e" in repr(value) else f"{value!r}e0")
