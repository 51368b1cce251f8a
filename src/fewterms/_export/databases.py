"""The four engines' own SQL. A row that has no value gives NULL, and stops no query."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

import numpy as np

from fewterms._export.infix import Binding, Extremes, Labels, Piece
from fewterms._export.sql import Sql
from fewterms._expression.named import NamedTree
from fewterms._kernels.trees.operators import CODES, OPERATORS

_LOG_OF_LARGEST = math.log(sys.float_info.max)
_LOG_OF_SMALLEST = -744  # The smallest double is exp(-744.4).
# Up to this power, a measurement of any size from 1e-75 to 1e75 stays in range.
_HIGHEST_PLAIN_POWER = 4
_DOMAINS = {"log": "{} > 0", "sqrt": "{} >= 0", "asin": "ABS({}) <= 1", "acos": "ABS({}) <= 1"}
_NUMBER = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"


def write_sqlite(formula: NamedTree, labels: Labels) -> str:
    return _Sqlite(formula, labels).write()


def write_duckdb(formula: NamedTree, labels: Labels) -> str:
    return _DuckDb(formula, labels).write()


def write_mysql(formula: NamedTree, labels: Labels) -> str:
    return _MySql(formula, labels).write()


def write_postgresql(formula: NamedTree, labels: Labels) -> str:
    return _PostgreSql(formula, labels).write()


class _Database(Sql):
    """As a number, true is 1, and a blank or a word is NULL, never 0."""

    as_text, tries_numbers = "CAST({0} AS TEXT)", True
    null, unless_zero = "NULL", "NULLIF({0}, 0)"
    blind_to_case = ""  # The engine's name, if it would read the column `t` for `T`.
    exponent = ""  # Without one, DuckDB and MySQL take a number for a decimal of limited length.
    stops_outside_domains = False  # Rather than giving NULL for LN(-1) or 1/0.
    stops_at_overflow = False

    def write(self) -> str:
        counts = Counter(column.name.lower() for column in self.formula.encoding.columns)
        for name in (source.column.name for source in self.formula.inputs.values()):
            if self.blind_to_case and counts[name.lower()] > 1:
                raise ValueError(
                    f"{self.blind_to_case} cannot tell {name!r} from a column that differs only in "
                    "letter case. Rename one of them."
                )
        return super().write()

    def magnitude(self, value: float) -> Piece:
        return Piece(repr(value) + self.exponent * ("e" not in repr(value)))

    def operate(self, operator: str, operands: Sequence[Piece]) -> Piece:
        values = [_literal(operand) for operand in operands]
        if None not in values:  # An engine may work these out in decimals.
            with np.errstate(all="ignore"):
                value = float(OPERATORS[CODES[operator]].value(*np.array(values)))
            return self.number(value) if math.isfinite(value) else Piece(self.null)
        piece = super().operate(operator, operands)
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
        zero = self.product(left, self.times, self.double.format(self.number(0.0).text)).text
        return Piece(f"CASE WHEN {is_past} THEN {zero} ELSE {quotient.text} END")

    def quotient(self, left: Piece, right: Piece) -> Piece:
        if self.stops_outside_domains and not _literal(right):
            right = Piece(self.unless_zero.format(right.text))
        return super().on_div(left, right)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        power, value = self.call("pow", base, exponent), _literal(exponent)
        a, b = base.text, self.operand(exponent, Binding.ATOM)
        if value is None:
            domain = f"{a} > 0 OR {a} = 0 AND {b} >= 0 OR {a} < 0 AND {b} = FLOOR({b})"
        elif value.is_integer():
            domain = f"{a} <> 0" if value < 0 else ""
        else:
            domain = f"{a} > 0" if value < 0 else f"{a} >= 0"
        return Piece(f"CASE WHEN {domain} THEN {power.text} END") if domain else power


class _Sqlite(_Database):
    """It must have been built with its mathematical functions."""

    blind_to_case = "SQLite"
    name_mark = "`"  # In double quotes, a name that no column has would be read as text.
    functions: ClassVar = Sql.functions | {"MAX": "MAX", "MIN": "MIN"}
    # The cast makes 0 of a word, but then does not equal it.
    as_number = (
        "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) "
        "ELSE CASE LOWER({0}) WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0 END END"
    )
    as_text, is_text = "CAST({0} AS TEXT) COLLATE BINARY", "TYPEOF({0}) = 'text'"
    as_days = "(JULIANDAY({0}) - JULIANDAY({1}))"


class _DuckDb(_Database):
    blind_to_case, null, exponent = "DuckDB", "CAST(NULL AS DOUBLE)", "e0"
    stops_outside_domains = True
    # An expression may be 1,000 deep. A level of ours takes up to three, and a term 30 characters.
    deepest, longest = 100, 10_000
    as_number = "NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')"  # Here NaN compares as the largest number.
    is_text = "TYPEOF({0}) SIMILAR TO 'VARCHAR|ENUM.*'"
    as_days = "((EPOCH(TRY_CAST({0} AS TIMESTAMP)) - EPOCH(TIMESTAMP {1})) / 86400e0)"
    # NULLIF is a macro for this. Written out, its doubling counts towards the limits.
    unless_zero = "CASE WHEN {0} <> 0 THEN {0} END"


class _MySql(_Database):
    """And MariaDB, whatever their `sql_mode`."""

    blind_to_case, name_mark, exponent = "MySQL", "`", "e0"
    stops_at_overflow = True
    functions: ClassVar = Sql.functions | {"MAX": "GREATEST", "MIN": "LEAST"}
    # MariaDB's subqueries cannot read the outer row from a FROM clause, so there are no steps, and
    # each nested guard doubles the text. The limit is well within the default size of a query.
    deepest, longest = sys.maxsize, 1_000_000
    # Arithmetic would read 'n/a' as 0, and '1,5' as 1.
    as_number = (
        f"IF({{0}} REGEXP {_NUMBER}, {{0}} + 0e0, "
        "CASE LOWER({0}) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 END)"
    )
    # The usual collations ignore case, accents and spaces at the end.
    as_text, is_text = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)", "CHARSET({0}) <> 'binary'"
    as_days = "(TIMESTAMPDIFF(MICROSECOND, {1}, {0}) / 864e8)"

    def string(self, text: str) -> str:
        """What a backslash or a foreign letter means depends on the connection's settings."""
        is_plain = text.isascii() and text.isprintable() and "\\" not in text
        return super().string(text) if is_plain else f"X'{text.encode().hex()}'"

    def operate(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().operate(operator, operands)
        if len(piece.text) > self.longest:
            raise ValueError(f"For MySQL this formula takes over {self.longest:,} characters.")
        return piece

    def on_tanh(self, piece: Piece) -> Piece:
        """MySQL lacks it. Near 0 the exponential form would cancel, and past 20 it rounds to 1."""
        x = self.operand(piece, Binding.ATOM)
        series = f"{x} - POWER({x}, 3) / 3 + POWER({x}, 5) * 2 / 15 - POWER({x}, 7) * 17 / 315"
        usual = f"1 - 2 / (EXP(2 * LEAST({x}, 20e0)) + 1)"
        return Piece(f"IF(ABS({x}) < 1e-2, {series}, {usual})")


class _PostgreSql(_Database):
    """Version 12 or later. It ends the query when a result is too small for a double.

    So an exponential or a high power, and each product that holds one, first asks if it would be.
    """

    null, double = "NULL::float8", "{}::float8"
    stops_outside_domains = stops_at_overflow = True
    deepest, longest = 100, 20_000
    # A boolean has no cast to a double.
    as_number = (
        f"CASE WHEN {{0}}::text ~ {_NUMBER} THEN {{0}}::text::float8 "
        "ELSE CASE LOWER({0}::text) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END END"
    )
    is_text = "PG_TYPEOF({0})::text ~ 'text|char'"
    as_days = (
        "(EXTRACT(EPOCH FROM NULLIF({0}::text, '')::timestamp - TIMESTAMP {1})::float8 / 86400)"
    )

    def string(self, text: str) -> str:
        plain = super().string(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def operate(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().operate(operator, operands)
        if operator in ("exp", "expneg") or (operator == "pow" and not _is_low(operands[1])):
            is_extreme = True
        else:
            is_extreme = operator not in ("log", "plog", "cos") and _is_extreme(*operands)
        return piece._replace(extremes=piece.extremes._replace(is_possible=is_extreme))

    def call(self, name: str, *arguments: Piece) -> Piece:
        piece, first, last = super().call(name, *arguments), arguments[0], arguments[-1]
        if name == "exp":
            return _unless_vanishing(piece, first.text)
        if name == "pow" and (_is_extreme(first) or not _is_low(last)):
            return _unless_vanishing(piece, f"{self.operand(last, Binding.ATOM)} * {_log(first)}")
        return piece

    def on_mul(self, left: Piece, right: Piece) -> Piece:
        product = super().on_mul(left, right)
        if not _is_extreme(left, right) or _is_one_or_more(left) or _is_one_or_more(right):
            return product
        return _unless_vanishing(product, f"{_log(left)} + {_log(right)}")

    def quotient(self, left: Piece, right: Piece) -> Piece:
        quotient = super().quotient(left, right)
        if not _is_extreme(left, right) or _is_one_or_more(left):
            return quotient
        return _unless_vanishing(quotient, f"{_log(left)} - {_log(right)}")


def _is_extreme(*pieces: Piece) -> bool:
    return any(piece.extremes.is_possible for piece in pieces)


def _is_low(exponent: Piece) -> bool:
    value = _literal(exponent)
    return value is not None and abs(value) <= _HIGHEST_PLAIN_POWER


def _is_one_or_more(piece: Piece) -> bool:
    return abs(_literal(piece) or 0.0) >= 1


def _log(piece: Piece) -> str:
    return f"LN(ABS(NULLIF({piece.text}, 0)))"


def _unless_vanishing(piece: Piece, logarithm: str) -> Piece:
    text = f"CASE WHEN {logarithm} < {_LOG_OF_SMALLEST} THEN 0 ELSE {piece.text} END"
    return Piece(text, extremes=piece.extremes)


def _literal(piece: Piece) -> float | None:
    """The piece's value, if it is a number."""
    if piece.starts_with_number:
        with suppress(ValueError):
            return float(piece.text)
    return None


def _keeping_overflow(piece: Piece, operator: str, operands: Sequence[Piece]) -> Piece:
    """c + exp(z) overflows where exp(z) does, and c*exp(z) a little sooner."""
    number, other = operands if _literal(operands[0]) else operands[::-1]
    factor = abs(float(number.text)) if operator == "mul" else 1.0
    limit = other.extremes.limit - math.log(max(factor, 1.0))
    return piece._replace(extremes=other.extremes._replace(limit=limit))
