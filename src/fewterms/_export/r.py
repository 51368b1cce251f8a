"""The source of a function `predict_formula(X)` that needs only base R."""

import re
from typing import ClassVar

from fewterms._export.infix import Piece
from fewterms._export.levels import level_number, spellings
from fewterms._export.program import Program, local_name
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

_MOST_BRACKETS = 40  # R's parser holds 50 open ones.

_READ_COLUMN = """\
.column <- function(name) {
  if (sum(names(X) == name) != 1) {
    stop("X needs one column named ", name, ". Read a file with check.names = FALSE.")
  }
  if (is.factor(X[[name]])) as.character(X[[name]]) else X[[name]]
}"""
_READ_LEVEL = """\
.level <- function(name, spellings, number = NULL, blanks = c(NA, "")) {
  values <- .column(name)
  found <- as.character(values) %in% spellings | (is.numeric(values) & values %in% number)
  ifelse(is.na(values) | values %in% blanks, NA_real_, as.numeric(found))
}"""
_HELPERS = {
    # ifelse gives only as many values as its test has.
    "pdiv": "pdiv <- function(a, b) "
    f"ifelse(abs(rep_len(b, nrow(X))) > {PROTECTION_THRESHOLD!r}, a/b, 1)",
    "plog": f"plog <- function(a) log(ifelse(abs(a) > {PROTECTION_THRESHOLD!r}, abs(a), 1))",
    "erf": "erf <- function(a) sign(a)*pchisq(2*a^2, 1)",
}
_RESERVED = {
    *("if", "else", "repeat", "while", "function", "for", "next", "break", "in"),
    *("TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"),
    *("NA_integer_", "NA_real_", "NA_complex_", "NA_character_"),
    *_HELPERS,
    "X",
}


def write(formula: NamedTree) -> str:
    dialect, sources = _R(), formula.inputs.values()
    result = formula.visit(dialect).text
    body = [
        "X <- as.data.frame(X, optional = TRUE)",
        *([_READ_COLUMN] if sources else []),
        *([_READ_LEVEL] if any(source.level is not None for source in sources) else []),
        *(source for name, source in _HELPERS.items() if name in dialect.operators),
        *(f"{dialect.variable(source).text} <- {_read(source)}" for source in sources),
        *(f"{name} <- {text}" for name, text in dialect.steps.items()),
        result if sources else f"rep_len({result}, nrow(X))",
    ]
    lines = ["predict_formula <- function(X) {", *"\n".join(body).split("\n")]
    return "# The value for each row of the data frame X.\n" + "\n  ".join(lines) + "\n}\n"


def _read(source: Input) -> str:
    name = _string(source.column.name)
    if source.level is None:
        return f"as.numeric(.column({name}))"
    arguments = [name, f"c({', '.join(map(_string, spellings(source)))})"]
    if (number := level_number(source)) is not None:
        arguments.append(repr(number))
    if "" in source.column.levels:
        arguments.append("blanks = NA")
    return f".level({', '.join(arguments)})"


def _string(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"R cannot hold the NUL character in {text!r}.")
    return '"' + re.sub(r'[^ -~]|["\\]', lambda match: rf"\U{{{ord(match[0]):x}}}", text) + '"'


class _R(Program):
    private = "."
    functions: ClassVar = {"max": "pmax", "min": "pmin"}

    def variable(self, source: Input) -> Piece:
        return Piece(local_name(source, _RESERVED, self.private))

    def is_too_long(self, piece: Piece) -> bool:
        return super().is_too_long(piece) or piece.text.count("(") > _MOST_BRACKETS

    def on_pow(self, base: Piece, exponent: Piece) -> Piece:
        return self.power(base, "^", exponent)
