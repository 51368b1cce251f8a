"""Every export that can be run is run, and gives the formula's own values."""

from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pandas as pd
import pytest
from scipy import special

from fewterms import Expression, _export
from fewterms._columns.encoding import learn_encoding
from fewterms._export import DATABASES, FORMATS
from fewterms._expression.tokens import quote
from tests.export.engines import ENGINES, run_python, run_sql
from tests.export.formulas import CALLS, HOSTILE_NAMES, random_expression

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TABLE = pd.DataFrame(
    {
        "x": [0.7, 2.5, -1.3, 0.0, 3e-4],
        "y": [1.9, 0.4, 2.0, -1e-12, 0.0],
        "i": [3, 7, 2, 5, 1],
        "j": [2, 2, 5, 4, 8],
    }
)
TRAPS = [
    *["-x**2", "exp(-x**2)", "-x**2*y", "(-x)**2", "-2**y", "(-2)**j", "y**x**2", "(y**x)**2"],
    *["x - -2", "x - (-y)", "--x", "x/-y*i", "y**-2", "log(x + 3)", "i/j", "1/2*x", "i**-j"],
    *["7", "-1.5e-300", "1e+22*x", "x/(y*i)", "x - (y - i)", "pdiv(1, 0)", "1/x", "x**3"],
    *["erf(x*i)", "erf(2.3*x)", "erf(y*1e-9)", "max(i, 4)/j", "min(-x, 0)**2", "max(2, 3)"],
    *["tanh(0.0141*x)", "tanh(0.0143*x)", "tanh(1e4*x)"],
]


def assert_reproduces(engine, expressions, table, folder):
    results = ENGINES[engine](expressions, table, folder)
    for expression, result in zip(expressions, results, strict=True):
        expected = expression.evaluate(table)
        defined = np.isfinite(expected)
        np.testing.assert_allclose(
            result[defined], expected[defined], rtol=1e-9, atol=1e-310, err_msg=str(expression)
        )


def test_every_format_is_offered_and_is_run_or_typeset():
    modules = (
        import_module(info.name) for info in iter_modules(_export.__path__, "fewterms._export.")
    )
    writers = {name for module in modules for name in vars(module) if name.startswith("write_")}
    assert writers == {f"write_{format}" for format in FORMATS}
    assert set(FORMATS) - set(ENGINES) == {"text", "latex"}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_operator_and_the_known_traps(engine, tmp_path):
    expressions = [Expression.parse(text, TABLE.columns) for text in CALLS + TRAPS]
    assert_reproduces(engine, expressions, TABLE, tmp_path)


class Tame:
    """Visits a formula to see that no step is undefined, where languages part ways, or extreme."""

    def __init__(self, table):
        self.table = table
        self.holds = True

    def number(self, value):
        return np.full(len(self.table), value)

    def variable(self, source):
        return self.table[source.name].to_numpy(float)

    def apply(self, operator, operands):
        names = ["a", "b"][: len(operands)]
        step = Expression.parse(f"{operator}({', '.join(names)})", names)
        values = step.evaluate(np.column_stack(operands))
        self.holds &= bool(np.all((abs(values) < 1e3) & (abs(values) > 1e-6)))
        return values


@pytest.mark.parametrize("engine", ENGINES)
def test_random_formulas(engine, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0.3, 1.8, (3, 3)), columns=["x", "y", "z"])
    expressions = []
    while len(expressions) < (25 if engine == "sympy" else 120):
        expression = random_expression(random, table.columns)
        expression._named.visit(tame := Tame(table))
        if tame.holds and expression.size > 3:
            expressions.append(expression)
    assert_reproduces(engine, expressions, table, tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
def test_any_name_or_level_stays_text(engine, tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.uniform(1, 3, (4, len(HOSTILE_NAMES))), columns=HOSTILE_NAMES)
    table['the "site"'] = ["=A1", "it's", 'b"', 'B"']
    table["smoker"] = [True, False, False, True]
    table["grade"] = pd.Categorical([1, 2, 3, 2])
    encoding = learn_encoding(table, list(table.columns))
    terms = (f"{k}*{quote(name)}" for k, name in enumerate(encoding.names, start=1))
    parsed = Expression.parse(f"pdiv(exp(1), 2) + {' + '.join(terms)}", encoding.names)
    expression = Expression._from_tree(parsed._tree, encoding)
    assert np.array_equal(expression.evaluate(table), parsed.evaluate(encoding.encode(table)))
    assert_reproduces(engine, [expression], table, tmp_path)


def nested(opening, depth, core="x"):
    return opening * depth + core + ")" * depth


@pytest.mark.parametrize("engine", sorted(set(ENGINES) - {"sympy"}))
def test_long_and_deep_formulas_run(engine, tmp_path):
    """Excel stops at 8,192 characters and 64 nested functions, and MySQL has no steps."""
    depth, terms = (100, 2500) if engine in ("python", "c", "sql", "r") else (60, 1000)
    terms = 200 if engine in DATABASES else terms
    texts = [nested("sin(", depth, "+".join(["x*y"] * terms)), nested("x + y/(", depth, "i")]
    if engine not in ("excel", "mysql"):
        texts += [nested(opening, depth) for opening in ("plog(2 + ", "pdiv(j, ", "pow(0.5, ")]
        texts.append(nested("sin(1 + ", 200))
    expressions = [Expression.parse(text, TABLE.columns) for text in texts]
    assert_reproduces(engine, expressions, TABLE.head(3), tmp_path)


def test_the_steps_of_deep_sql_hide_no_column(tmp_path):
    table = TABLE.rename(columns={"x": "Fewterms_0"})
    expression = Expression.parse(nested("sin(Fewterms_0 + ", 20, "y"), table.columns)
    assert_reproduces("sql", [expression], table, tmp_path)


def test_python_gives_nan_and_infinity_where_the_formula_does(tmp_path):
    texts = ["1/0", "(-1)**0.5", "1e200**2", "-(1)/0", "log(x)", "x/y", "(1 + 1)/(1 - 1)"]
    expressions = [Expression.parse(text, TABLE.columns) for text in texts]
    expected = [expression.evaluate(TABLE) for expression in expressions]
    np.testing.assert_allclose(run_python(expressions, TABLE, tmp_path), expected, rtol=1e-9)


@pytest.mark.parametrize("engine", ["python", "r", "excel", "sql", *DATABASES])
def test_a_blank_gives_no_number(engine, tmp_path):
    table = pd.DataFrame({"x": [1.0, None, 2.0], "site": ["b", "a", None], "idle": [None, 1, 1]})
    encoding = learn_encoding(table, list(table.columns))
    tree = Expression.parse("pdiv(4, x) + `site=b`", encoding.names)._tree
    (result,) = ENGINES[engine]([Expression._from_tree(tree, encoding)], table, tmp_path)
    np.testing.assert_array_equal(result, [5, np.nan, np.nan])


def test_the_sums_that_stand_for_erf_in_sql_are_exact(tmp_path):
    table = pd.DataFrame({"x": np.r_[np.linspace(-7, 7, 2801), np.logspace(-200, 200, 41)]})
    (result,) = run_sql([Expression.parse("erf(x)")], table, tmp_path)
    np.testing.assert_allclose(result, special.erf(table.x), rtol=1e-15)
    assert abs(result).max() == 1
