"""The source of a function `predict(X)` that needs only NumPy."""

import keyword
from collections.abc import Sequence

from fewterms._export.infix import Piece
from fewterms._export.levels import spellings
from fewterms._export.program import Program, local_name
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

_HELPERS = {
    "pdiv": f"""\
def pdiv(a, b):
    safe = np.abs(b) > {PROTECTION_THRESHOLD!r}
    return np.where(safe, a/np.where(safe, b, 1.0), 1.0)""",
    "plog": f"""\
def plog(a):
    return np.log(np.where(np.abs(a) > {PROTECTION_THRESHOLD!r}, np.abs(a), 1.0))""",
    "erf": """\
def erf(a):
    import math

    return np.vectorize(math.erf, otypes=[float])(a)""",
}
_NUMPY_NAMES = {
    "max": "maximum",
    "min": "minimum",
    "atan": "arctan",
    "asin": "arcsin",
    "acos": "arccos",
}
_RESERVED = {*keyword.kwlist, *_HELPERS, "np", "X", "float", "str", "len"}


def write(formula: NamedTree) -> str:
    dialect = _Python()
    result = formula.visit(dialect).text
    columns = len(formula.encoding.columns)
    body = [
        f'"""The value for each row of X, which has the {columns} training column(s) in order."""',
        "X = np.asarray(X)",
        *(_read(source) for source in formula.inputs.values()),
        *(f"{name} = {text}" for name, text in dialect.steps.items()),
        f"return {result}" if formula.inputs else f"return np.full(len(X), {result})",
    ]
    helpers = [source for name, source in _HELPERS.items() if name in dialect.operators]
    function = "\n    ".join(["def predict(X):", *body])
    return "\n\n\n".join(["import numpy as np", *helpers, function]) + "\n"


def _read(source: Input) -> str:
    name = local_name(source, _RESERVED)
    values = f"X[:, {source.position}]"
    if source.level is not None:
        values = f"np.isin({values}.astype(str), {spellings(source)!a})"
    remark = "" if name == source.name else f"  # column {source.position}, {source.name!a}"
    return f"{name} = {values}.astype(float){remark}"


class _Python(Program):
    def variable(self, source: Input) -> Piece:
        return Piece(local_name(source, _RESERVED))

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        # On its own floats Python would raise for 1/0, and give a complex root of -1.
        if all(_is_literal(operand) for operand in operands):
            operands = [self.call("float64", operands[0]), *operands[1:]]
        return super().apply(operator, operands)

    def call(self, name: str, *arguments: Piece) -> Piece:
        spelt = name if name in _HELPERS else f"np.{_NUMPY_NAMES.get(name, name)}"
        return super().call(spelt, *arguments)

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        return self.power(base, "**", exponent)


def _is_literal(piece: Piece) -> bool:
    return piece.starts_with_number and not {"*", "/"} & set(piece.text)
