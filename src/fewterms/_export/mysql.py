"""An expression for MySQL and MariaDB, whatever their `sql_mode`."""

from collections.abc import Sequence

from fewterms._export.database import Database, check_case_is_not_needed, with_exponent
from fewterms._export.infix import Binding, Piece
from fewterms._expression.named import NamedTree

# MariaDB's subqueries cannot read the outer row from a FROM clause, so there are no steps, and
# each nested guard doubles the text. The limit is well within the default size of a query.
_MAX_CHARACTERS = 1_000_000

_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"


def write(formula: NamedTree) -> str:
    check_case_is_not_needed(formula, "MySQL")
    return formula.visit(_MySql()).text


class _MySql(Database):
    name_mark = "`"
    stops_at_overflow = True

    def as_number(self, column: str) -> str:
        # Arithmetic would read 'n/a' as 0, and '1,5' as 1.
        return (
            f"IF({column} REGEXP '{_NUMBER}', {column} + 0e0, "
            f"CASE LOWER({column}) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 END)"
        )

    def as_text(self, column: str) -> str:
        # The usual collations ignore case, accents and spaces at the end.
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)"

    def string(self, text: str) -> str:
        """What a backslash or a foreign letter means depends on the session's settings."""
        is_plain = text.isascii() and text.isprintable() and "\\" not in text
        return super().string(text) if is_plain else f"X'{text.encode().hex()}'"

    def magnitude(self, value: float) -> Piece:
        return with_exponent(value)

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        piece = super().apply(operator, operands)
        if len(piece.text) > _MAX_CHARACTERS:
            raise ValueError(f"For MySQL this formula takes over {_MAX_CHARACTERS:,} characters.")
        return piece

    def on_tanh(self, piece: Piece) -> Piece:
        """MySQL lacks it. Near 0 the exponential form would cancel, and past 20 it rounds to 1."""
        x = self.operand(piece, Binding.ATOM)
        series = f"{x} - POWER({x}, 3) / 3 + POWER({x}, 5) * 2 / 15 - POWER({x}, 7) * 17 / 315"
        usual = f"1 - 2 / (EXP(2 * LEAST({x}, 20e0)) + 1)"
        return Piece(f"IF(ABS({x}) < 1e-2, {series}, {usual})")

    def on_max(self, left: Piece, right: Piece) -> Piece:
        return self.call("greatest", left, right)

    def on_min(self, left: Piece, right: Piece) -> Piece:
        return self.call("least", left, right)
