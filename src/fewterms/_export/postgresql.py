"""An expression for PostgreSQL 12 or later.

PostgreSQL ends the query when a result is too small for a double. So an exponential or a high
power, and each product that holds one, first asks whether its result would be.
"""

from collections.abc import Sequence

from fewterms._export.database import Database, literal
from fewterms._export.infix import Binding, Piece
from fewterms._export.sql_steps import StepLimits, write_in_steps
from fewterms._expression.named import NamedTree

_LIMITS = StepLimits(depth=100, characters=20_000)

_LOG_OF_SMALLEST = -744  # The smallest double is exp(-744.4).
# Up to this power, a measurement of any size from 1e-75 to 1e75 stays in range.
_HIGHEST_PLAIN_POWER = 4


def write(formula: NamedTree) -> str:
    return write_in_steps(formula, _PostgreSql(), _LIMITS)


class _PostgreSql(Database):
    null = "NULL::float8"
    stops_outside_domains = stops_at_overflow = True

    def as_number(self, column: str) -> str:
        # A boolean has no cast to a double. NaN compares as the largest number.
        return (
            f"CASE LOWER({column}::text) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
            f"ELSE NULLIF({column}::text::float8, 'NaN') END"
        )

    def string(self, text: str) -> str:
        plain = super().string(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def double(self, value: float) -> str:
        return f"{value!r}::float8"

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().apply(operator, operands)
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
    value = literal(exponent)
    return value is not None and abs(value) <= _HIGHEST_PLAIN_POWER


def _is_one_or_more(piece: Piece) -> bool:
    return abs(literal(piece) or 0.0) >= 1


def _log(piece: Piece) -> str:
    return f"LN(ABS(NULLIF({piece.text}, 0)))"


def _unless_vanishing(piece: Piece, logarithm: str) -> Piece:
    text = f"CASE WHEN {logarithm} < {_LOG_OF_SMALLEST} THEN 0 ELSE {piece.text} END"
    return Piece(text, extremes=piece.extremes)
