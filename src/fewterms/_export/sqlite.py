"""An expression for SQLite, which must have been built with its mathematical functions."""

from fewterms._export.database import Database, check_case_is_not_needed
from fewterms._export.infix import Piece
from fewterms._export.sql import SQLITE_LIMITS
from fewterms._export.sql_steps import write_in_steps
from fewterms._expression.named import NamedTree


def write(formula: NamedTree) -> str:
    check_case_is_not_needed(formula, "SQLite")
    return write_in_steps(formula, _Sqlite(), SQLITE_LIMITS)


class _Sqlite(Database):
    name_mark = "`"  # In double quotes, a name that no column has would be read as text.

    def as_number(self, column: str) -> str:
        # The cast makes 0 of a word, but then does not equal it.
        real = f"CAST({column} AS REAL)"
        return (
            f"CASE WHEN {real} = {column} THEN {real} "
            f"ELSE CASE LOWER({column}) WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0 END END"
        )

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def on_max(self, left: Piece, right: Piece) -> Piece:
        return self.call("max", left, right)

    def on_min(self, left: Piece, right: Piece) -> Piece:
        return self.call("min", left, right)
