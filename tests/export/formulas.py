"""Formulas and names for the tests of parsing and exporting."""

from fewterms import Expression
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES, COMPARISONS, CONSTANT, OPERATORS, VARIABLE

HOSTILE_NAMES = [
    *["E", "I", "N", "S", "pi", "gamma", "lambda", "exec", "exp", "np", "X", "float", "pdiv"],
    *["erf", "max", "math", "if", "TRUE"],
    *["flow rate", "flow_rate", "T (°C)", "2nd", "µ", "温度", "_x0", "_t0", "c0", "B2", "double"],
    *[
        "<script>alert(1)</script>",
        "=1+1",
        "$x_1$",
        'say "hi"',
        "it's",
        '"""',
        "a`b",
        "50%",
        "#~^&",
    ],
    *["*/ 1; /*", "ends\\", "??/", "x); DROP TABLE t; --", "two\nlines", "\x1b[31m", r"\input{a}"],
]

CONTINUOUS = [each for each in OPERATORS if each.name not in COMPARISONS]
CALLS = [f"{operator.name}({', '.join('xy'[: operator.arity])})" for operator in CONTINUOUS]
CALLS += [f"(x {sign} y) + (x {sign} x) - 3*(y + 0.25 {sign} 1)" for sign in COMPARISONS.values()]


def random_expression(random, columns, depth=4):
    """A fitted formula, drawn over every operator."""
    operators = list(CONTINUOUS)
    # Brackets and signs go wrong among these.
    operators += 3 * [OPERATORS[CODES[name]] for name in ("add", "sub", "mul", "div", "neg")]

    def grow(depth):
        if depth and random.random() < 0.85:
            operator = operators[random.integers(len(operators))]
            below = [node for _ in range(operator.arity) for node in grow(depth - 1)]
            return [*below, (operator.code, 0.0)]
        if random.random() < 0.6:
            return [(VARIABLE + random.integers(len(columns)), 0.0)]
        return [(CONSTANT, random.choice([random.normal(), 2.0, 3.0, -2.0, 1.5e-5, -0.5]))]

    return Expression._from_tree(Tree.of(grow(depth)), columns)
