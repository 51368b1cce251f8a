"""MathML for reports and notebooks: a browser typesets it with no script and no download."""

import html
import re
from typing import ClassVar
from xml.etree import ElementTree

from fewterms._export.infix import write_text
from fewterms._export.typeset import Typeset
from fewterms._expression.named import NamedTree
from fewterms._expression.tokens import printable

# A typeset formula breaks only between its terms. Past these it is easier to read as text.
_LARGEST_SIZE = 150
_WIDEST_TERM = 70


def element(formula: NamedTree, left: str = "") -> str:
    """HTML that shows the formula, or the equation `left = formula`."""
    plain = html.escape(f"{printable(left)} = " * bool(left) + write_text(formula, {}))
    if formula.tree.size <= _LARGEST_SIZE:
        dialect = _MathML()
        terms = f"<mrow>{formula.visit(dialect).text}</mrow>"
        if max(map(_width, ElementTree.fromstring(f"<math>{terms}</math>"))) <= _WIDEST_TERM:
            start = f'<mrow>{dialect.name(left)}<mo form="infix">=</mo></mrow>' if left else ""
            return f'<math displaystyle="true" aria-label="{plain}">{start}{terms}</math>'
    return f"<code>{plain}</code>"


def _width(node: ElementTree.Element) -> float:
    """Roughly, in characters."""
    parts = [_width(part) for part in node]
    if node.tag == "mfrac":
        return max(parts)
    return sum(parts) + len(node.text or "") + (node.tag in ("mo", "msqrt")) / 2


class _MathML(Typeset):
    """Every piece goes in an `mrow`, which a sum splits, so that lines break between terms."""

    plus, minus = (f'</mrow><mrow><mo form="infix">{symbol}</mo>' for symbol in "+−")
    sign = '<mo form="prefix">−</mo>'
    times, dot, cross = '<mspace width="0.25em"></mspace>', "<mo>·</mo>", "<mo>×</mo>"
    comma = "<mo>,</mo>"
    figures = "<mn>{}</mn>"
    function = '<mi mathvariant="normal">{}</mi>'
    fraction = "<mfrac><mrow><mrow>{}</mrow></mrow><mrow><mrow>{}</mrow></mrow></mfrac>"
    superscript = "<msup><mrow>{}</mrow><mrow><mrow>{}</mrow></mrow></msup>"
    root = "<msqrt><mrow>{}</mrow></msqrt>"
    bars = "<mrow><mo>|</mo><mrow>{}</mrow><mo>|</mo></mrow>"
    indicator = (
        "<mrow><mtext>[</mtext><mrow>{}</mrow><mo>{}</mo><mrow>{}</mrow><mtext>]</mtext></mrow>"
    )
    relations: ClassVar = {">": "&gt;", "<": "&lt;", ">=": "≥", "<=": "≤"}
    dotted_start = re.compile("(<msup><mrow>)?(<mn>|<mi>[^<]{2})|<mfrac>")

    def name(self, text: str) -> str:
        if match := re.fullmatch("([A-Za-z])([0-9]+)", text):
            return f"<msub><mi>{match[1]}</mi><mn>{match[2]}</mn></msub>"
        return f"<mi>{html.escape(printable(text)).replace(' ', '&#160;')}</mi>"

    def bracket(self, text: str) -> str:
        return f"<mrow><mo>(</mo><mrow>{text}</mrow><mo>)</mo></mrow>"
