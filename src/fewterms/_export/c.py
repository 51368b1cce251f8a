"""A C99 function `double predict(const double *x)` for one row."""

import json
from typing import ClassVar

from fewterms._export.infix import Piece
from fewterms._export.program import Program
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

_HELPERS = {
    "pdiv": "static double pdiv(double a, double b) "
    f"{{ return fabs(b) > {PROTECTION_THRESHOLD!r} ? a/b : 1.0; }}",
    "plog": "static double plog(double a) "
    f"{{ return fabs(a) > {PROTECTION_THRESHOLD!r} ? log(fabs(a)) : 0.0; }}",
    # fmax and fmin would hide a NaN.
    "max": "static double maximum(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "min": "static double minimum(double a, double b) { return a < b || isnan(a) ? a : b; }",
}


def write(formula: NamedTree) -> str:
    dialect = _C()
    result = formula.visit(dialect).text
    function = [
        f"// x is one row: the {len(formula.encoding.names)} training column(s) in order.",
        *(_describe(source) for source in formula.inputs.values()),
        "double predict(const double *x)",
        "{",
        *([] if formula.inputs else ["    (void)x;"]),
        *(
            f"    if (isnan(x[{index}])) return NAN;"
            for index in formula.inputs
            if dialect.hides_nan
        ),
        *(f"    const double {name} = {text};" for name, text in dialect.steps.items()),
        f"    return {result};",
        "}",
    ]
    helpers = [source for name, source in _HELPERS.items() if name in dialect.operators]
    return "\n\n".join(["#include <math.h>", *helpers, "\n".join(function)]) + "\n"


def _describe(source: Input) -> str:
    # As a JSON string, a name can neither end the line nor, with a backslash, continue it.
    meaning = json.dumps(source.column.name)
    if source.level is not None:
        levels = " or ".join(map(json.dumps, [source.level, *source.spellings]))
        meaning = f"1 if {meaning} is {levels}, else 0"
    return f"// x[{source.index}]: {meaning}"


class _C(Program):
    functions: ClassVar = {"abs": "fabs", "max": "maximum", "min": "minimum"}

    def variable(self, source: Input) -> Piece:
        return Piece(f"x[{source.index}]")
