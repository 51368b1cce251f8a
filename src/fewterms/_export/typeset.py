"""The conventions of printed mathematics, which MathML shares, and LaTeX for maths mode."""

import re
import unicodedata
from typing import ClassVar

from fewterms._export.infix import ARC_NAMES, Binding, Dialect, Labels, Piece, digits
from fewterms._expression.named import Input, NamedTree
from fewterms._expression.tokens import printable

# Spellings for maths mode, since renderers disagree on escapes inside \text.
_ESCAPES = {
    **{character: f"\\{character}" for character in " #$%&_{}"},
    **{character: f"{{{character}}}" for character in "+*/=<>:;,|"},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "°": r"{{}^{\circ}}",
    "−": "{-}",
    "∆": r"{\Delta}",
    "≤": r"{\leq}",
    "≥": r"{\geq}",
    "±": r"{\pm}",
    "·": r"{\cdot}",
    "×": r"{\times}",
}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩς"
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega varsigma"
)
_GREEK = {
    letter: rf"{{\{name}}}"
    for letter, name in zip(_GREEK_LETTERS, _GREEK_NAMES.split(), strict=True)
}
_GREEK |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # LaTeX has no others.


class Typeset(Dialect):
    """A subclass gives the markup: `name`, and templates whose `{}` are filled in order."""

    functions: ClassVar = {"log": "ln"} | ARC_NAMES
    dot: str
    cross: str
    comma: str
    figures: str
    function: str
    fraction: str
    superscript: str
    root: str
    bars: str
    indicator: str  # of two sides, with one of the `relations` between them
    relations: ClassVar[dict[str, str]]
    dotted_start: re.Pattern[str]

    def name(self, text: str) -> str:
        raise NotImplementedError

    def variable(self, source: Input) -> Piece:
        if source.level is None:
            return Piece(self.name(source.name))
        return self.comparison(
            Piece(self.name(source.column.name)), "=", Piece(self.name(source.level))
        )

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        return Piece(self.indicator.format(left.text, self.relations.get(sign, sign), right.text))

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


def write_latex(formula: NamedTree, labels: Labels) -> str:
    return formula.visit(_Latex()).text


class _Latex(Typeset):
    times, dot, cross, comma = r" \, ", r" \cdot ", r" \times ", ", "
    figures = "{}"
    function = r"\operatorname{{{}}}"
    fraction = r"\frac{{{}}}{{{}}}"
    superscript = "{}^{{{}}}"
    root = r"\sqrt{{{}}}"
    bars = r"\left|{}\right|"
    indicator = r"\left[{} {} {}\right]"
    relations: ClassVar = {">=": r"\geq", "<=": r"\leq"}
    dotted_start = re.compile(r"[0-9]|\\frac|\\mathrm")

    def name(self, text: str) -> str:
        if match := re.fullmatch("([A-Za-z])([0-9]*)", text):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else text
        return rf"\mathrm{{{''.join(map(_escaped, printable(text)))}}}"

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"


def _escaped(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if re.fullmatch(r"[A-Za-z0-9().\[\]]", character):
        return character
    plain = unicodedata.normalize("NFKC", character)  # Of the micro sign, ℃ and the like.
    if script := _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{{{{}}{script}{{{''.join(map(_escaped, plain))}}}}}"
    if plain != character:
        return "".join(map(_escaped, plain))
    # In maths, a Greek letter takes no accent.
    return _GREEK.get(unicodedata.normalize("NFD", character)[0], rf"\text{{{character}}}")
