"""What the infix languages share: brackets, signs and how they know a level. And plain text."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import ClassVar, NamedTuple

from fewterms._columns.encoding import Column
from fewterms._expression.named import Input, NamedTree
from fewterms._expression.tokens import quote
from fewterms._kernels.trees.operators import COMPARISONS

Spellings = Mapping[str, Mapping[str, Sequence[str]]]  # By column and level, the other spellings.

ARC_NAMES = {"atan": "arctan", "asin": "arcsin", "acos": "arccos"}


class Levels(NamedTuple):
    """Of one column. A label that is none of them gives no number, unless `allows_new`."""

    texts: dict[str, list[str]]
    values: dict[str, float]
    needs_text: bool  # As numbers, two levels are the same.
    allows_new: bool

    @property
    def may_trim(self) -> bool:
        return all(level == " ".join(level.split()) for level in self.texts)

    def all_texts(self, level: str) -> list[str]:
        """With the ways in which its value is turned back into text."""
        texts = list(self.texts[level])
        if (value := self.values.get(level)) is not None:
            texts += [repr(value), repr(value).removesuffix(".0")]
            if level.strip().isalpha():
                texts += [way(str(bool(value))) for way in (str, str.lower, str.upper)]
        return list(dict.fromkeys(texts))


Labels = dict[Column, Levels]


def read_labels(formula: NamedTree, spellings: Spellings, *, allows_new: bool) -> Labels:
    """Of the columns in use. The formula has no concern with other columns and levels."""
    if not isinstance(spellings, Mapping) or not all(map(_lists_texts, spellings.values())):
        raise TypeError('spellings must be like {"site": {"south": ("South", "SOUTH")}}.')
    labels = {}
    for column in dict.fromkeys(each.column for each in formula.inputs.values()):
        given, values = spellings.get(column.name, {}), column.level_values
        texts = {level: [level, *given.get(level, ())] for level in column.seen_levels}
        meanings = {level: level for level in texts}
        for level, others in texts.items():
            for text in others:
                if meanings.setdefault(text, level) != level:
                    raise ValueError(
                        f"In {column.name!r}, {text!r} cannot stand for both "
                        f"{meanings[text]!r} and {level!r}."
                    )
        if texts:
            labels[column] = Levels(texts, values or {}, values is None, allows_new)
    return labels


def _lists_texts(levels: object) -> bool:
    return isinstance(levels, Mapping) and all(
        isinstance(others, list | tuple | set) and all(isinstance(text, str) for text in others)
        for others in levels.values()
    )


class Binding(IntEnum):
    """How tightly a piece holds together. A signed piece is a product with a leading minus."""

    SUM = 0
    SIGNED = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Extremes(NamedTuple):
    """For databases that stop at the ends of a double's range."""

    is_possible: bool = False  # Whether ordinary columns can take the piece near either end.
    exponent: str = ""  # The piece is known to overflow where this is above the limit.
    limit: float = 0.0


class Piece(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM
    starts_with_number: bool = False
    negation_of: "Piece | None" = None
    extremes: Extremes = Extremes()
    depth: int = 0  # For databases, whose parsers hold only so much.


def digits(value: float) -> str:
    """The shortest text that reads back as this value, with no needless `.0`."""
    return repr(value).removesuffix(".0")


class Dialect:
    """Writes operator `name` with the method `on_name`, or else as a call of that name.

    The order of the arithmetic is kept, so `a + (b + c)` keeps its brackets, and the result
    rounds as the model does.
    """

    plus, minus, sign, times, over = " + ", " - ", "-", "*", "/"
    power_sign = ""  # Without one, a power is a call.
    functions: ClassVar[dict[str, str]] = {}

    def variable(self, source: Input) -> Piece:
        raise NotImplementedError

    def constant(self, name: str, value: float) -> Piece:
        return self.number(value)

    def number(self, value: float) -> Piece:
        magnitude = self.magnitude(abs(value))
        if repr(value).startswith("-"):
            return Piece(self.sign + magnitude.text, Binding.SIGNED, True)
        return magnitude._replace(starts_with_number=True)

    def magnitude(self, value: float) -> Piece:
        return Piece(digits(value))

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        if operator in COMPARISONS:
            return self.comparison(operands[0], COMPARISONS[operator], operands[1])
        rule = getattr(self, f"on_{operator}", None)
        return rule(*operands) if rule else self.call(operator, *operands)

    def call(self, name: str, *arguments: Piece) -> Piece:
        listed = ", ".join(argument.text for argument in arguments)
        return Piece(f"{self.functions.get(name, name)}({listed})")

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        """1 where it holds, 0 where it does not, and undefined where either side is."""
        return Piece(f"({left.text} {sign} {right.text})")

    def bracket(self, text: str) -> str:
        return f"({text})"

    def operand(self, piece: Piece, least: Binding) -> str:
        """The piece's text, in brackets if it binds less tightly than `least`."""
        return piece.text if piece.binding >= least else self.bracket(piece.text)

    def on_add(self, left: Piece, right: Piece) -> Piece:
        return self._sum(left, right, self.plus, self.minus)

    def on_sub(self, left: Piece, right: Piece) -> Piece:
        return self._sum(left, right, self.minus, self.plus)

    def on_mul(self, left: Piece, right: Piece) -> Piece:
        return self.product(left, self.times, self.operand(right, Binding.POWER))

    def on_div(self, left: Piece, right: Piece) -> Piece:
        return self.product(left, self.over, self.operand(right, Binding.POWER))

    def on_neg(self, piece: Piece) -> Piece:
        if piece.starts_with_number or piece.binding == Binding.SIGNED:
            # Read back, this sign must join neither the number nor a product that follows.
            return Piece(self.sign + self.bracket(piece.text), Binding.SUM, negation_of=piece)
        return self.negated(piece)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        if not self.power_sign:
            return self.call("pow", base, exponent)
        texts = (self.operand(piece, Binding.ATOM) for piece in (base, exponent))
        return Piece(self.power_sign.join(texts), Binding.POWER)

    def on_square(self, base: Piece) -> Piece:
        return self.on_pow(base, self.number(2.0))

    def on_cube(self, base: Piece) -> Piece:
        return self.on_pow(base, self.number(3.0))

    def on_exp(self, piece: Piece) -> Piece:
        return self.on_expneg(piece.negation_of) if piece.negation_of else self.call("exp", piece)

    def on_expneg(self, piece: Piece) -> Piece:
        return self.call("exp", self.negated(piece))

    def on_psqrt(self, piece: Piece) -> Piece:
        return self.apply("sqrt", [self.apply("abs", [piece])])

    def negated(self, piece: Piece) -> Piece:
        return Piece(self.sign + self.operand(piece, Binding.PRODUCT), Binding.SIGNED)

    def product(self, left: Piece, symbol: str, right: str) -> Piece:
        binding = Binding.SIGNED if left.binding == Binding.SIGNED else Binding.PRODUCT
        text = self.operand(left, Binding.SIGNED) + symbol + right
        return Piece(text, binding, left.starts_with_number)

    def _sum(self, left: Piece, right: Piece, symbol: str, opposite: str) -> Piece:
        if right.binding == Binding.SIGNED and right.starts_with_number:
            return Piece(left.text + opposite + right.text.removeprefix(self.sign), Binding.SUM)
        return Piece(left.text + symbol + self.operand(right, Binding.PRODUCT), Binding.SUM)


def write_text(formula: NamedTree, labels: Labels) -> str:
    return formula.visit(_Text()).text


class _Text(Dialect):
    power_sign = "**"

    def variable(self, source: Input) -> Piece:
        return Piece(quote(source.name))

    def constant(self, name: str, value: float) -> Piece:
        return Piece(name, Binding.POWER if name == "e" else Binding.ATOM)  # e**x is exp(x).

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        if exponent.text in ("2", "3"):  # Or it would be read back as a square or a cube.
            exponent = Piece(f"{exponent.text}.0")
        return super().on_pow(base, exponent)

    def on_square(self, base: Piece) -> Piece:
        return super().on_pow(base, Piece("2"))

    def on_cube(self, base: Piece) -> Piece:
        return super().on_pow(base, Piece("3"))

    def on_psqrt(self, piece: Piece) -> Piece:
        return self.call("psqrt", piece)
