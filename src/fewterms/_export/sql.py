"""An SQL expression over the table's own column names, for a SELECT list."""

import itertools
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from fewterms._export.error_function import erf_in_sql
from fewterms._export.infix import Binding, Dialect, Piece
from fewterms._export.levels import spellings
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

# SQLite's parser holds 100 unfinished symbols, and its expressions are at most 1,000 high.
_DEEPEST_STEP = 8
_LONGEST_STEP = 5000


def write(formula: NamedTree) -> str:
    stepped = _Stepped(source.column.name for source in formula.inputs.values())
    result = formula.visit(stepped).piece.text
    if not stepped.steps:
        return result
    tables, source, earlier = [], "", ""
    for name, text in stepped.steps.items():
        # DISTINCT keeps the planner from pasting the steps back into one another.
        tables.append(f"{name} AS (SELECT DISTINCT {earlier}{text} AS {name}{source})")
        source, earlier = f" FROM {name}", f"{name}.*, "
    return "(WITH " + ",\n".join(tables) + f"\nSELECT {result}{source})"


class _Nested(NamedTuple):
    piece: Piece
    depth: int = 0


class _Stepped:
    """Moves each deep or long piece into a one-row table, listed in `steps`."""

    def __init__(self, columns: Iterable[str]) -> None:
        self.steps: dict[str, str] = {}
        self._taken = {name.lower() for name in columns}
        self._names = map("fewterms_{}".format, itertools.count())
        self._sql = _Sql()

    def number(self, value: float) -> _Nested:
        return _Nested(self._sql.number(value))

    def constant(self, name: str, value: float) -> _Nested:
        return self.number(value)

    def variable(self, source: Input) -> _Nested:
        return _Nested(self._sql.variable(source))

    def apply(self, operator: str, operands: Sequence[_Nested]) -> _Nested:
        first, *others = map(self._shortened, operands)
        piece = self._sql.apply(operator, [operand.piece for operand in (first, *others)])
        is_chained = piece.text.startswith(first.piece.text + " ")  # As a + b is in a + b + c.
        depths = [first.depth + (not is_chained), *(other.depth + 1 for other in others)]
        return _Nested(piece, max(depths))

    def _shortened(self, operand: _Nested) -> _Nested:
        if operand.depth < _DEEPEST_STEP and len(operand.piece.text) <= _LONGEST_STEP:
            return operand
        name = next(name for name in self._names if name not in self._taken)
        self.steps[name] = operand.piece.text
        return _Nested(Piece(name))


class _Sql(Dialect):
    times, over = " * ", " / "
    functions: ClassVar = {"LOG": "LN", "POW": "POWER"}

    def variable(self, source: Input) -> Piece:
        column = _quoted(source.column.name, '"')
        if source.level is None:
            # Integer columns would be divided as integers.
            return Piece(f"CAST({column} AS DOUBLE PRECISION)")
        levels = ", ".join(_quoted(level, "'") for level in spellings(source))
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
        return _protected(right, self.on_div(left, right), "1.0")

    def on_plog(self, piece: Piece) -> Piece:
        return _protected(piece, self.call("log", self.call("abs", piece)), "0.0")


def _chosen(left: Piece, wins: str, loses: str, right: Piece) -> Piece:
    # GREATEST and LEAST would pass over a NULL.
    a, b = left.text, right.text
    return Piece(f"CASE WHEN {a} {wins} {b} THEN {a} WHEN {a} {loses} {b} THEN {b} END")


def _protected(argument: Piece, usual: Piece, otherwise: str) -> Piece:
    # In this order a NULL argument gives NULL.
    is_near_zero = f"ABS({argument.text}) <= {PROTECTION_THRESHOLD!r}"
    return Piece(f"CASE WHEN {is_near_zero} THEN {otherwise} ELSE {usual.text} END")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark
