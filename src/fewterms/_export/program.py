"""What Python, C and R share: names for the columns, and statements short enough to compile."""

import re
from collections.abc import Collection, Sequence

from fewterms._export.infix import Dialect, Piece
from fewterms._expression.named import Input

# Compilers recurse on an expression's depth, which its length bounds.
_LONGEST_STATEMENT = 300


class Program(Dialect):
    """Moves each long piece into a local variable, listed in `steps`."""

    private = "_"  # How a made-up name begins.

    def __init__(self) -> None:
        self.steps: dict[str, str] = {}
        self.operators: set[str] = set()

    def magnitude(self, value: float) -> Piece:
        return Piece(repr(value))

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        self.operators.add(operator)
        return super().apply(operator, [self._shortened(operand) for operand in operands])

    def is_too_long(self, piece: Piece) -> bool:
        return len(piece.text) > _LONGEST_STATEMENT

    @property
    def hides_nan(self) -> bool:
        """Whether a guard that was written would make a number of a blank."""
        return bool(self.operators & {"pdiv", "plog"})

    def _shortened(self, piece: Piece) -> Piece:
        if not self.is_too_long(piece):
            return piece
        name = f"{self.private}t{len(self.steps)}"
        self.steps[name] = piece.text
        return Piece(name)


def local_name(source: Input, reserved: Collection[str], private: str = "_") -> str:
    """The column's own name where that is safe. No such name clashes with a made-up one."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", source.name) and source.name not in reserved:
        return source.name
    return f"{private}x{source.index}"
