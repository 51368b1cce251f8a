import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewterms import Expression
from fewterms._common.limits import MAX_FORMULA_CHARACTERS, MAX_FORMULA_NESTING
from fewterms._expression.tokens import quote
from tests.export.formulas import HOSTILE_NAMES, random_expression
from tests.reference_trees import PLAIN

COLUMNS = ["x", "y", "z"]
X = np.random.default_rng(0).uniform(0.5, 2, (8, 3))
NUMPY = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs")}
NUMPY |= {name: PLAIN[name] for name in ("max", "min", "atan", "asin", "acos", "erf")}


def parse(text):
    return Expression.parse(text, COLUMNS)


@pytest.mark.parametrize(
    ("text", "printed", "size"),
    [
        ("a*x/(b+x)", "a*x/(b + x)", 7),
        ("((x))+(y*z)", "x + y*z", 5),
        ("x + -2*y", "x - 2*y", 5),
        ("x - -2.5", "x + 2.5", 3),
        ("x-(y-z)", "x - (y - z)", 5),
        ("x^2 + y**3", "x**2 + y**3", 5),
        ("x**2.0", "x**2.0", 3),
        ("x^-.5", "x**(-0.5)", 3),
        ("-2**x", "-2**x", 4),
        ("exp(-k*x)", "exp(-k*x)", 4),
        ("+ ln (x)\n", "log(x)", 2),
        ("1.E-7*pi", "1e-07*3.141592653589793", 3),
        ("pdiv(x,psqrt(y))", "pdiv(x, psqrt(y))", 4),
        ("x*y+z/x+x**2", "x*y + z/x + x**2", 10),
    ],
)
def test_printed_form_and_size(text, printed, size):
    assert (str(parse(text)), parse(text).size) == (printed, size)


@pytest.mark.parametrize(
    "text",
    ["-x**2", "x**y**z", "x/y/z", "x/-y*z", "x**-y*z", "x**-y**z", "-x*y + -z/x", "x - y - z"],
)
def test_precedence_is_pythons(text):
    expected = eval(text, dict(zip(COLUMNS, X.T, strict=True)))
    np.testing.assert_allclose(parse(text).evaluate(X), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("a·x − 2×π÷x", "a*x - 2*3.141592653589793/x"),
        ("a*e^(-k*x)", "a*exp(-k*x)"),
        ("e**-x**2*e", "exp(-x**2)*e"),
        ("pow(e, x)", "(e)**x"),
    ],
)
def test_formulas_as_a_textbook_prints_them(text, printed):
    assert str(parse(text)) == str(parse(printed)) == printed


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("a*T (°C) + T (°C) max^2", "a*`T (°C)` + `T (°C) max`**2"),
        ("flow rate/`T (°C)` - 2nd", "`flow rate`/`T (°C)` - `2nd`"),
        ("x-y", "x - y"),
    ],
)
def test_backticks_can_be_left_out_where_there_is_no_other_reading(text, printed):
    columns = ["T (°C)", "T (°C) max", "flow rate", "2nd", "x", "y", "x-y"]
    assert str(Expression.parse(text, columns)) == printed


def test_a_column_named_e_stays_a_column():
    assert Expression.parse("e^2", ["e"]).evaluate([3]) == 9


@pytest.mark.parametrize(
    ("text", "hint"),
    [("a*x²", "a power as"), ("(1 + x)²", "a power as"), ("np.EXP(x)", "Did you mean 'exp'")],
)
def test_other_notations_get_a_hint(text, hint):
    with pytest.raises(ValueError, match=hint):
        parse(text)


def test_log10():
    np.testing.assert_allclose(parse("2**log10(x)").evaluate(X), 2 ** np.log10(X[:, 0]))


def test_other_names_are_free_constants_and_numbers_are_not():
    expression = parse("a*z + 2*b*x + a + e")
    assert expression.constants == {"a": 1.0, "b": 1.0, "e": 1.0}
    assert expression._constant_names == ("a", "b", "a", "e")
    assert expression.variables == ("x", "z")
    assert expression.columns == ("x", "y", "z")


def test_without_variables_every_name_is_a_column():
    assert Expression.parse("v*`t 0` + v").columns == ("v", "t 0")


def test_a_column_may_have_the_name_of_anything():
    names = ["E", "pi", "exp", "lambda", "Solar.R"]
    expression = Expression.parse("E*pi + exp(exp) - lambda/Solar.R", names)
    assert expression.variables == tuple(names)
    assert expression.evaluate([[2, 3, 0, 8, 4]]) == [5]
    assert str(expression) == "E*pi + exp(exp) - `lambda`/`Solar.R`"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  ", "is empty"),
        ("x +", "character 4: expected a number, a name or '(' but found the end"),
        ("a*(x + 1", "character 3: this bracket is never closed"),
        ("x)", "never opened"),
        ("2x", "Write * for a product"),
        ("flow rate", "backticks"),
        ("y = a*x", "only the right-hand side"),
        ("1,5*x", "Decimals are written with a point"),
        ("(x, y)", "found ','"),
        ("tan(x)", "unknown function 'tan'"),
        ("exp(x, y)", "exp takes 1 argument(s), not 2"),
        ("pow(x)", "pow takes 2 argument(s), not 1"),
        ("sqrt()", "found ')'"),
        ("exp*x", "exp is a function"),
        ("`xx`", "no column is named 'xx'. Did you mean 'x'?"),
        ("`x", "closing backtick is missing"),
        ("1e999", "too large"),
        ("__import__('os')", "unknown function"),
        ("x" * (MAX_FORMULA_CHARACTERS + 1), "the limit is"),
        ("(" * (MAX_FORMULA_NESTING + 1), "nested past the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_formula_gets_its_cause(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        " + ".join(f"{k}*x" for k in range(1, 8000)),
        "sin(" * MAX_FORMULA_NESTING + "x" + ")" * MAX_FORMULA_NESTING,
        "1 + x*(" * 150 + "1 + y" + ")" * 150,
    ],
    ids=["long", "calls", "brackets"],
)
def test_long_and_deep_formulas(text):
    expression = parse(text)
    assert str(expression) == text
    assert expression == parse(text)
    assert np.isfinite(expression.evaluate(X)).all()


def test_print_then_parse_is_the_identity():
    random = np.random.default_rng(0)
    for _ in range(1500):
        expression = random_expression(random, COLUMNS)
        again = parse(str(expression))
        assert again == expression
        assert str(again) == str(expression)
        np.testing.assert_array_equal(again.evaluate(X), expression.evaluate(X))
        assert again.size == expression.size or "exp(-" in str(expression)
        assert again.size <= expression.size


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_printed_text_means_the_same_to_numpy():
    random = np.random.default_rng(1)
    names = NUMPY | dict(zip(COLUMNS, X.T, strict=True))
    compared = 0
    for _ in range(600):
        expression = random_expression(random, COLUMNS, depth=3)
        expected = expression.evaluate(X)
        if not re.search("pdiv|psqrt|plog", str(expression)) and np.all(abs(expected) < 1e6):
            np.testing.assert_allclose(eval(str(expression), names), expected, 1e-9, 1e-12)
            compared += 1
    assert compared > 200


@given(st.sampled_from(HOSTILE_NAMES) | st.text(st.characters()))
def test_any_name_can_be_written_on_one_line(name):
    expression = Expression.parse(f"2*{quote(name)}", [name])
    assert expression.variables == (name,)
    assert str(expression).isprintable()
    assert Expression.parse(str(expression), [name]) == expression


def test_any_text_gives_a_formula_or_a_clear_error():
    random = np.random.default_rng(2)
    pieces = [*"xxya2.e+--*/^(()),` \\=é²−·π\0", "**", "exp(", "pow(", "1e9", "`x`", "\\U0011ffff"]
    read = 0
    for _ in range(10_000):
        text = "".join(pieces[i] for i in random.integers(len(pieces), size=random.integers(1, 9)))
        try:
            expression = parse(text)
        except ValueError as error:
            assert re.fullmatch(r"(Cannot read the formula|The formula is empty).*", str(error))
        else:
            read += 1
            assert parse(str(expression)) == expression
            assert expression.evaluate(X).shape == (len(X),)
    assert read > 250


def test_the_rarer_functions_and_their_other_names():
    text = "max(x, 0) - min(x, 1/4) + arctan(x) + arcsin(x)*arccos(x) + erf(x)"
    expected = 0.25 + math.atan(0.5) + math.pi**2 / 18 + math.erf(0.5)
    assert Expression.parse(text).evaluate([0.5]) == pytest.approx([expected], rel=1e-14)
    assert str(Expression.parse("arctan(x)")) == "atan(x)"


@pytest.mark.parametrize("name", ["max", "min", "erf", "atan", "arccos"])
def test_their_names_are_free_for_constants_and_columns(name):
    assert Expression.parse(f"{name}*x/(k + x)", ["x"]).constants == {name: 1.0, "k": 1.0}
    assert Expression.parse(f"2*{name}", ["x", name]).variables == (name,)
    for column in (f"{name} (mm)", f"{name}(x)", f"{name}(x, 0)"):
        assert Expression.parse(f"2*{column}", ["x", column]).variables == (column,)
