"""Splitting SQL that is too deep or too long into one-row tables, each of which reads the last."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fewterms._export.infix import Dialect, Piece
from fewterms._expression.named import Input, NamedTree


class StepLimits(NamedTuple):
    depth: int
    characters: int


def write_in_steps(formula: NamedTree, dialect: Dialect, limits: StepLimits) -> str:
    stepped = _Stepped(dialect, limits, (source.column.name for source in formula.inputs.values()))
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

    def __init__(self, dialect: Dialect, limits: StepLimits, columns: Iterable[str]) -> None:
        self.steps: dict[str, str] = {}
        self._taken = {name.lower() for name in columns}
        self._names = map("fewterms_{}".format, itertools.count())
        self._sql = dialect
        self._limits = limits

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
        piece = operand.piece
        if operand.depth < self._limits.depth and len(piece.text) <= self._limits.characters:
            return operand
        name = next(name for name in self._names if name not in self._taken)
        self.steps[name] = piece.text
        return _Nested(Piece(name, extremes=piece.extremes))
