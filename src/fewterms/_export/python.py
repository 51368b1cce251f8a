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
_READ_COLUMNS = """\
def _columns(X, positions, width):
    # By name from a data frame, and by position from an array.
    labels = list(getattr(X, "column_names", getattr(X, "columns", [])))
    if labels and all(name in labels for name in positions):
        return {position: np.asarray(X[name]) for name, position in positions.items()}
    moved = any(labels.index(name) != at for name, at in positions.items() if name in labels)
    if moved or (labels and isinstance(labels[0], str) and len(labels) != width):
        raise KeyError(f"X lacks the columns {[name for name in positions if name not in labels]}")
    X = X.astype(object).filled(np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    return {position: X[:, position] for position in positions.values()}"""
_READ_LEVEL = """\
def _level(values, spellings, blanks):
    texts = values.astype(str)
    return np.where(np.isin(texts, blanks), np.nan, np.isin(texts, spellings))"""
_BLANKS = ("", "nan", "None", "<NA>")  # As text.
_RESERVED = {*keyword.kwlist, *_HELPERS, "np", "X", "float", "len"}


def write(formula: NamedTree) -> str:
    dialect, sources = _Python(), formula.inputs.values()
    result = formula.visit(dialect).text
    if not sources:
        result = f"np.full(len(X), {result})"
    elif dialect.hides_nan:
        names = ", ".join(dialect.variable(source).text for source in sources)
        result = f"np.where(np.isnan([{names}]).any(axis=0), np.nan, {result})"
    width = len(formula.encoding.columns)
    positions = {source.column.name: source.position for source in sources}
    body = [
        f'"""The value for each row of a data frame, or of an array of the {width} column(s)."""',
        *(["X = X if np.ma.isMaskedArray(X) else np.asarray(X)"] if _was_array(formula) else []),
        *([f"X = _columns(X, {positions!a}, {width})"] if sources else []),
        *(_read(source) for source in sources),
        *(f"{name} = {text}" for name, text in dialect.steps.items()),
        f"return {result}",
    ]
    helpers = [
        *([_READ_COLUMNS] if sources else []),
        *([_READ_LEVEL] if any(source.level is not None for source in sources) else []),
        *(source for name, source in _HELPERS.items() if name in dialect.operators),
    ]
    function = "\n    ".join(["def predict(X):", *body])
    return "\n\n\n".join(["import numpy as np", *helpers, function]) + "\n"


def _was_array(formula: NamedTree) -> bool:
    """Then x0, x1 and so on are positions, whatever a frame's columns are called."""
    return all(column.name == f"x{at}" for at, column in enumerate(formula.encoding.columns))


def _read(source: Input) -> str:
    name = local_name(source, _RESERVED)
    values = f"X[{source.position}].astype(float)"
    if source.level is not None:
        blanks = [blank for blank in _BLANKS if blank not in source.column.levels]
        values = f"_level(X[{source.position}], {spellings(source)!a}, {blanks!a})"
    return f"{name} = {values}" + ("" if name == source.name else f"  # {source.name!a}")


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
