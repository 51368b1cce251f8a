"""A formula as the source of a function: in Python with NumPy, in base R and in C99."""

import json
import keyword
import re
from collections.abc import Collection, Sequence
from typing import ClassVar

from fewterms._export.infix import ARC_NAMES, Dialect, Labels, Piece
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD as TINY

# Compilers recurse on an expression's depth, which its length bounds.
_LONGEST_STATEMENT = 300
_MOST_BRACKETS = 40  # R's parser holds 50 open ones.

_PYTHON_HELPERS = {
    "columns": """\
def _columns(X, positions, width):
    # By name from a data frame, and by position from an array.
    labels = list(getattr(X, "column_names", getattr(X, "columns", [])))
    if labels and all(name in labels for name in positions):
        return {position: np.asarray(X[name]) for name, position in positions.items()}
    moved = any(labels.index(name) != at for name, at in positions.items() if name in labels)
    if moved or (labels and isinstance(labels[0], str) and len(labels) != width):
        raise KeyError(f"X lacks the columns {[name for name in positions if name not in labels]}")
    X = X.astype(object).filled(np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    return {position: X[:, position] for position in positions.values()}""",
    "levels": """\
def _level(cells, levels, new, needs_text):
    # The number of each cell's level, or `new` for another label.
    known = {form: number for number, forms in enumerate(levels) for form in forms}

    def find(cell):
        text = str(cell).strip()
        if not isinstance(cell, str) and (needs_text or text in ("nan", "None", "<NA>")):
            return np.nan
        return known.get(cell, known.get(text, new if text else np.nan))

    return np.array([find(cell) for cell in cells], dtype=float)""",
    "pdiv": f"""\
def pdiv(a, b):
    safe = np.abs(b) > {TINY!r}
    return np.where(safe, a/np.where(safe, b, 1.0), 1.0)""",
    "plog": f"def plog(a):\n    return np.log(np.where(np.abs(a) > {TINY!r}, np.abs(a), 1.0))",
    "erf": "def erf(a):\n    import math\n\n    return np.vectorize(math.erf, otypes=[float])(a)",
}
_R_HELPERS = {
    "columns": """\
.column <- function(name) {
  if (sum(names(X) == name) != 1) {
    stop("X needs one column named ", name, ". Read a file with check.names = FALSE.")
  }
  if (is.factor(X[[name]])) as.character(X[[name]]) else X[[name]]
}""",
    "levels": """\
.level <- function(name, levels, values, new) {
  cells <- .column(name)
  texts <- unlist(levels)
  if (is.numeric(cells) || is.logical(cells)) {
    found <- match(as.numeric(cells), values, nomatch = if (all(is.na(values))) NA else new)
  } else {
    cells <- ifelse(cells %in% texts, cells, trimws(cells))
    found <- rep(seq_along(levels), lengths(levels))[match(cells, texts)]
    found[is.na(found) & nzchar(cells)] <- new
  }
  ifelse(is.na(cells), NA, found)
}""",
    # ifelse gives only as many values as its test has.
    "pdiv": f"pdiv <- function(a, b) ifelse(abs(rep_len(b, nrow(X))) > {TINY!r}, a/b, 1)",
    "plog": f"plog <- function(a) log(ifelse(abs(a) > {TINY!r}, abs(a), 1))",
    "erf": "erf <- function(a) sign(a)*pchisq(2*a^2, 1)",
}
_C_HELPERS = {
    "pdiv": f"static double pdiv(double a, double b) {{ return fabs(b) > {TINY!r} ? a/b : 1.0; }}",
    "plog": f"static double plog(double a) {{ return fabs(a) > {TINY!r} ? log(fabs(a)) : 0.0; }}",
    # fmax and fmin would hide a NaN.
    "max": "static double maximum(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "min": "static double minimum(double a, double b) { return a < b || isnan(a) ? a : b; }",
}
_R_KEYWORDS = (
    "if else repeat while function for next break in TRUE FALSE NULL Inf NaN NA NA_integer_ "
    "NA_real_ NA_complex_ NA_character_"
)


def write_python(formula: NamedTree, labels: Labels) -> str:
    """The function `predict(X)`."""
    program, columns = _Python(formula, labels), formula.encoding.columns
    result, width = program.result, len(columns)
    if not program.inputs:
        result = f"np.full(len(X), {result})"
    elif program.hides_nan:
        result = f"np.where(np.isnan([{', '.join(program.inputs)}]).any(axis=0), np.nan, {result})"
    positions = {source.column.name: source.position for source in program.inputs.values()}
    body = [
        f'"""The value for each row of a data frame, or of an array of the {width} column(s)."""'
    ]
    # After a fit to an array, x0 and x1 are positions, whatever a frame's columns are called.
    if all(column.name == f"x{at}" for at, column in enumerate(columns)):
        body.append("X = X if np.ma.isMaskedArray(X) else np.asarray(X)")
    body += [f"X = _columns(X, {positions!a}, {width})"] * bool(positions)
    for column, levels in labels.items():
        cells, new = f"X[{positions[column.name]}]", "-1" if levels.allows_new else "np.nan"
        forms: dict[str, list[object]] = {each: [*levels.all_texts(each)] for each in levels.texts}
        for level, value in levels.values.items():
            forms[level].append(value)
        body.append(f"{cells} = _level({cells}, {[*forms.values()]!a}, {new}, {levels.needs_text})")
    for name, source in program.inputs.items():
        cells = f"X[{source.position}]"
        values = f"{cells}.astype(float)"
        if origin := source.column.origin:
            values = (
                f"({cells}.astype('M8[us]') - np.datetime64({origin!a}))/np.timedelta64(1, 'D')"
            )
        if source.level is not None:
            number = source.column.seen_levels.index(source.level)
            values = f"np.where(np.isnan({cells}), np.nan, {cells} == {number})"
        body.append(f"{name} = {values}" + ("" if name == source.name else f"  # {source.name!a}"))
    body += [f"{name} = {text}" for name, text in program.steps.items()]
    function = "\n    ".join(["def predict(X):", *body, f"return {result}"])
    return "\n\n\n".join(["import numpy as np", *program.helpers(), function]) + "\n"


def write_r(formula: NamedTree, labels: Labels) -> str:
    """The function `predict_formula(X)`."""
    program = _R(formula, labels)
    body = ["X <- as.data.frame(X, optional = TRUE)", *program.helpers()]
    found = {column: f".l{number}" for number, column in enumerate(labels)}
    for column, levels in labels.items():
        texts = (", ".join(map(_r_string, levels.all_texts(level))) for level in levels.texts)
        values = (str(levels.values.get(level, "NA")) for level in levels.texts)
        body.append(
            f"{found[column]} <- .level({_r_string(column.name)}, list(c({'), c('.join(texts)})), "
            f"c({', '.join(values)}), {0 if levels.allows_new else 'NA'})"
        )
    for name, source in program.inputs.items():
        cells = f".column({_r_string(source.column.name)})"
        if origin := source.column.origin:
            dates = (
                f'as.POSIXct({each}, tz = "UTC")'
                for each in (f'sub("T", " ", {cells})', _r_string(origin[:10]))
            )
            cells = f'difftime({", ".join(dates)}, units = "days")'
        if source.level is not None:
            cells = f"{found[source.column]} == {source.column.seen_levels.index(source.level) + 1}"
        body.append(f"{name} <- as.numeric({cells})")
    body += [f"{name} <- {text}" for name, text in program.steps.items()]
    body.append(program.result if program.inputs else f"rep_len({program.result}, nrow(X))")
    lines = ["predict_formula <- function(X) {", *"\n".join(body).split("\n")]
    return "# The value for each row of the data frame X.\n" + "\n  ".join(lines) + "\n}\n"


def write_c(formula: NamedTree, labels: Labels) -> str:
    """The function `double predict(const double *x)`, for one row."""
    program = _C(formula, {})
    lines = [f"// x is one row: the {len(formula.encoding.names)} training column(s) in order."]
    for name, source in program.inputs.items():
        # As a JSON string, a name can neither end the line nor, with a backslash, continue it.
        meaning = json.dumps(source.column.name)
        if source.column.origin:
            meaning += f", in days since {source.column.date_of(0)}"
        if source.level is not None:
            texts = labels[source.column].texts[source.level]
            meaning = f"1 if {meaning} is {' or '.join(map(json.dumps, texts))}, else 0"
        lines.append(f"// {name}: {meaning}")
    body = [f"if (isnan({name})) return NAN;" for name in program.inputs if program.hides_nan]
    body += ["(void)x;"] * (not program.inputs)
    body += [f"const double {name} = {text};" for name, text in program.steps.items()]
    function = "\n    ".join(["{", *body, f"return {program.result};"])
    lines += ["double predict(const double *x)", function, "}"]
    return "\n\n".join(["#include <math.h>", *program.helpers(), "\n".join(lines)]) + "\n"


def _r_string(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"R cannot hold the NUL character in {text!r}.")
    return '"' + re.sub(r'[^ -~]|["\\]', lambda match: rf"\U{{{ord(match[0]):x}}}", text) + '"'


class _Program(Dialect):
    """Writes a formula as `result`. Each long piece moves into a local variable, in `steps`."""

    private = "_"  # How a made-up name begins.
    reserved: ClassVar[Collection[str]] = ()
    sources: ClassVar[dict[str, str]]  # Of the functions that a program may need.

    def __init__(self, formula: NamedTree, labels: Labels) -> None:
        self.steps: dict[str, str] = {}
        self.inputs = {self.variable(source).text: source for source in formula.inputs.values()}
        self._needs = {"columns" * bool(self.inputs), "levels" * bool(labels)}
        self.result = formula.visit(self).text
        self.hides_nan = bool(self._needs & {"pdiv", "plog"})  # They make a number of a blank.

    def helpers(self) -> list[str]:
        return [source for name, source in self.sources.items() if name in self._needs]

    def variable(self, source: Input) -> Piece:
        """The column's own name where that is safe. No such name clashes with a made-up one."""
        name = source.name
        is_safe = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and name not in self.reserved
        return Piece(name if is_safe else f"{self.private}x{source.index}")

    def magnitude(self, value: float) -> Piece:
        return Piece(repr(value))

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        self._needs.add(operator)
        return super().apply(operator, [self._shortened(operand) for operand in operands])

    def _shortened(self, piece: Piece) -> Piece:
        if len(piece.text) <= _LONGEST_STATEMENT and piece.text.count("(") <= _MOST_BRACKETS:
            return piece
        name = f"{self.private}t{len(self.steps)}"
        self.steps[name] = piece.text
        return Piece(name)


class _Python(_Program):
    power_sign, sources = "**", _PYTHON_HELPERS
    reserved: ClassVar = {*keyword.kwlist, "pdiv", "plog", "erf", "np", "X", "float", "len"}
    functions: ClassVar = {"max": "maximum", "min": "minimum"} | ARC_NAMES

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        # On its own floats Python would raise for 1/0, and give a complex root of -1.
        if all(each.starts_with_number and not {"*", "/"} & set(each.text) for each in operands):
            operands = [self.call("float64", operands[0]), *operands[1:]]
        return super().apply(operator, operands)

    def call(self, name: str, *arguments: Piece) -> Piece:
        return Piece("np." * (name not in self.sources) + super().call(name, *arguments).text)

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        gap = self.on_sub(left, right) if ">" in sign else self.on_sub(right, left)
        return self.call("heaviside", gap, self.number(float("=" in sign)))


class _R(_Program):
    private, power_sign, sources = ".", "^", _R_HELPERS
    reserved: ClassVar = {*_R_KEYWORDS.split(), "pdiv", "plog", "erf", "X"}
    functions: ClassVar = {"max": "pmax", "min": "pmin"}

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        return Piece("as.numeric" + super().comparison(left, sign, right).text)


class _C(_Program):
    sources = _C_HELPERS
    functions: ClassVar = {"abs": "fabs", "max": "maximum", "min": "minimum"}

    def variable(self, source: Input) -> Piece:
        return Piece(f"x[{source.index}]")

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        holds = super().comparison(left, sign, right).text
        return Piece(f"(isunordered({left.text}, {right.text}) ? NAN : (double){holds})")
