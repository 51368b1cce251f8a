"""An expression in standard SQL over the table's own column names, for a SELECT list."""

from typing import ClassVar

from fewterms._export.error_function import erf_in_sql
from fewterms._export.infix import Binding, Dialect, Piece
from fewterms._export.levels import spellings
from fewterms._export.sql_steps import StepLimits, write_in_steps
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

# SQLite's parser holds 100 unfinished symbols, and its expressions are at most 1,000 high.
SQLITE_LIMITS = StepLimits(depth=8, characters=5000)


def write(formula: NamedTree) -> str:
    return write_in_steps(formula, Sql(), SQLITE_LIMITS)


def quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


class Sql(Dialect):
    times, over = " * ", " / "
    functions: ClassVar = {"LOG": "LN", "POW": "POWER"}

    def variable(self, source: Input) -> Piece:
        column = quoted(source.column.name, '"')
        if source.level is None:
            # Integer columns would be divided as integers.
            return Piece(f"CAST({column} AS DOUBLE PRECISION)")
        levels = ", ".join(quoted(level, "'") for level in spellings(source))
        return Piece(
            f"CASE WHEN CAST({column} AS VARCHAR) IN ({levels}) THEN 1.0 "
            f"WHEN {column} IS NOT NULL THEN 0.0 END"
        )

    def magnitude(self, value: float) -> Piece:
        return Piece(repr(value))

    def call(self, name: str, *arguments: Piece) -> Piece:
        return super().call(name.upper(), *arguments)

    def on_max(self, left: Piece, right: Piece) -> Piece:
        return _chosen(left, ">=", "<", right)

    def on_min(self, left: Piece, right: Piece) -> Piece:
        return _chosen(left, "<=", ">", right)

    def on_erf(self, piece: Piece) -> Piece:
        x = self.operand(piece, Binding.ATOM)
        return Piece(erf_in_sql(x, lambda value: self.magnitude(value).text))

    def on_pdiv(self, left: Piece, right: Piece) -> Piece:
        return self._protected(right, self.on_div(left, right), 1.0)

    def on_plog(self, piece: Piece) -> Piece:
        return self._protected(piece, Piece(f"LN(ABS({piece.text}))"), 0.0)

    def _protected(self, argument: Piece, usual: Piece, otherwise: float) -> Piece:
        # In this order a NULL argument gives NULL.
        is_near_zero = f"ABS({argument.text}) <= {PROTECTION_THRESHOLD!r}"
        fixed = self.number(otherwise).text
        return Piece(f"CASE WHEN {is_near_zero} THEN {fixed} ELSE {usual.text} END")


def _chosen(left: Piece, wins: str, loses: str, right: Piece) -> Piece:
    # Some engines' GREATEST and LEAST pass over a NULL.
    a, b = left.text, right.text
    return Piece(f"CASE WHEN {a} {wins} {b} THEN {a} WHEN {a} {loses} {b} THEN {b} END")
