"""The conventions of printed mathematics, which LaTeX and MathML share."""

import re
from typing import ClassVar

from fewterms._export.infix import Binding, Dialect, Piece, digits
from fewterms._expression.named import Input


class Typeset(Dialect):
    """A subclass gives the markup: `name`, and templates whose `{}` are filled in order."""

    functions: ClassVar = {"log": "ln", "atan": "arctan", "asin": "arcsin", "acos": "arccos"}
    dot: str
    cross: str
    comma: str
    figures: str
    function: str
    fraction: str
    superscript: str
    root: str
    bars: str
    indicator: str
    dotted_start: re.Pattern[str]

    def name(self, text: str) -> str:
        raise NotImplementedError

    def variable(self, source: Input) -> Piece:
        if source.level is None:
            return Piece(self.name(source.name))
        return Piece(self.indicator.format(self.name(source.column.name), self.name(source.level)))

    def constant(self, name: str, value: float) -> Piece:
        return Piece(self.name(name))

    def magnitude(self, value: float) -> Piece:
        mantissa, _, exponent = digits(value).partition("e")
        if not exponent:
            return Piece(self.figures.format(mantissa))
        scale = self.on_pow(self.number(10.0), self.number(float(exponent))).text
        return Piece(self.figures.format(mantissa) + self.cross + scale, Binding.PRODUCT)

    def call(self, name: str, *arguments: Piece) -> Piece:
        listed = self.comma.join(argument.text for argument in arguments)
        text = self.function.format(self.functions.get(name, name)) + self.bracket(listed)
        return Piece(text, Binding.POWER)

    def on_mul(self, left: Piece, right: Piece) -> Piece:
        text = self.operand(right, Binding.PRODUCT)
        # Side by side, 2 and 3 would read as 23, 2 and a half as a mixed number, and two words as
        # one name.
        needs_dot = self.dotted_start.match(text)
        return self.product(left, self.dot if needs_dot else self.times, text)

    def on_div(self, left: Piece, right: Piece) -> Piece:
        if left.binding != Binding.SIGNED:
            return Piece(self.fraction.format(left.text, right.text), Binding.PRODUCT)
        text = self.sign + self.fraction.format(left.text.removeprefix(self.sign), right.text)
        return Piece(text, Binding.SIGNED, left.starts_with_number)

    def on_neg(self, piece: Piece) -> Piece:
        return self.negated(piece)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        text = self.superscript.format(self.operand(base, Binding.ATOM), exponent.text)
        return Piece(text, Binding.POWER)

    def on_sqrt(self, piece: Piece) -> Piece:
        return Piece(self.root.format(piece.text), Binding.POWER)

    def on_abs(self, piece: Piece) -> Piece:
        return Piece(self.bars.format(piece.text))
