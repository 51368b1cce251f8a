"""The exports on tables as people hold them: other types, other orders, blanks and far values."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewterms import Expression
from fewterms._columns.encoding import Column, Encoding
from fewterms._export import DATABASES, FORMATS
from tests.export.databases import select
from tests.export.engines import ENGINES, run_r

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_database = pytest.mark.parametrize("engine", DATABASES)

NAN = np.nan


def formula(text, **levels):
    """Over the named columns; one without levels is numeric."""
    encoding = Encoding(tuple(Column(name, tuple(each)) for name, each in levels.items()))
    return Expression._from_tree(Expression.parse(text, encoding.names)._tree, encoding)


def run(engine, expression, table, folder, **options):
    return ENGINES[engine]([expression], pd.DataFrame(table), folder, **options)[0]


@pytest.mark.parametrize("engine", ["python", "r", "excel", "sql", *DATABASES])
def test_other_spellings_count_as_their_level_and_a_new_label_or_a_blank_as_none(engine, tmp_path):
    expression = formula("`site=south` + 2*`site=süd\\\\`", site=["north", "south", "süd\\"])
    table = {"site": ["south", "South", "south ", "SOUTH", "North", "süd\\", "sud\\", None]}
    spellings = {"site": {"south": ("South", "south "), "north": ("North",)}, "idle": {"a": ("A",)}}
    result = run(engine, expression, table, tmp_path, spellings=spellings)
    assert_array_equal(result, [1, 1, 1, NAN, 0, 2, NAN, NAN])
    result = run(engine, expression, table, tmp_path, spellings=spellings, allow_new_levels=True)
    assert_array_equal(result, [1, 1, 1, 0, 0, 2, 0, NAN])


def test_every_format_takes_spellings_and_checks_them():
    expression = formula("`site=b`", site="ab")
    texts = {name: expression.export(name, spellings={"site": {"b": ["B"]}}) for name in FORMATS}
    assert '1 if "site" is "b" or "B", else 0' in texts["c"]
    assert texts["text"] == str(expression)
    with pytest.raises(ValueError, match="'a' cannot stand for both 'a' and 'b'"):
        expression.export("sql", spellings={"site": {"b": ["a"]}})
    with pytest.raises(TypeError, match="spellings must be like"):
        expression.export("sql", spellings={"site": {"b": "Bee"}})


@pytest.mark.parametrize("engine", ["python", "r", "excel", *DATABASES])
def test_true_and_false_are_one_and_zero(engine, tmp_path):
    text = "3*on + max(on, 0.5) + 10*`smoker=True`"
    expression = formula(text, on=(), smoker=["False", "True"])
    table = {"on": [True, False], "smoker": [False, True]}
    assert_array_equal(run(engine, expression, table, tmp_path), [4, 10.5])


def test_excel_takes_a_long_label_in_strings_that_it_can_hold(tmp_path):
    long = 'say "when" 🙂' * 40
    expression = formula(f"1 + `s={long}`", s=["a", long])
    strings = re.findall(r'"(?:[^"]|"")*"', expression.export("excel"))
    assert max(len(each.encode("utf-16-le")) // 2 - 2 for each in strings) <= 255
    assert_array_equal(
        run("excel", expression, {"s": [long, "a", long[:-1]]}, tmp_path), [2, 1, NAN]
    )


def test_excel_gives_no_number_for_text(tmp_path):
    table = {"x": [2.0, "2020-01-02", "n/a", "3"]}
    assert_array_equal(run("excel", formula("2*x", x=()), table, tmp_path), [4, NAN, NAN, NAN])


@pytest.mark.parametrize("engine", ["python", "r", *DATABASES])
def test_columns_are_found_by_name_and_a_missing_one_is_an_error(engine, tmp_path):
    expression = formula("1 + 2*dose/age", dose=(), age=())
    table = pd.DataFrame({"y": [0, 0], "age": [4, 8], "dose": [1, 3]})
    assert_array_equal(run(engine, expression, table, tmp_path), [1.5, 1.75])
    with pytest.raises(Exception, match="dose"):
        run(engine, expression, table.rename(columns={"dose": "dosis"}), tmp_path)


def test_python_reads_by_position_what_has_no_names_of_its_own():
    def predict(expression, X):
        exec(expression.export("python"), namespace := {})
        return namespace["predict"](X)

    named, numbered = formula("a/b", a=(), b=()), formula("x1", x0=(), x1=())
    assert predict(named, [[1, 2]]) == predict(named, pd.DataFrame([[1, 2]])) == [0.5]
    assert predict(named, pd.DataFrame({"a ": [1], "b": [2]})) == [0.5]
    assert predict(numbered, pd.DataFrame({"x1": [1], "x2": [2]})) == [2]
    masked = np.ma.masked_equal([[1, 2], [1, -9]], -9)
    assert_array_equal(predict(named, masked), [0.5, NAN])
    assert_array_equal(predict(numbered, masked), [2, NAN])
    with pytest.raises(KeyError, match="lacks the columns"):
        predict(named, pd.DataFrame({"b": [2], "a ": [1]}))


def test_r_reads_a_factor_of_numbers_by_its_labels(tmp_path):
    table = pd.DataFrame({"x": ["10", "20"], "code": [100000, 5]})
    expression = formula("x + `code=100000`", x=(), code=["5", "100000"])
    assert_array_equal(run_r([expression], table, tmp_path), [[11, 20]])


@each_database
def test_numbers_stored_as_text_are_read_and_words_are_not(engine):
    sql = [formula("1 + 2*x", x=()).export(engine)]
    assert_array_equal(
        select(engine, sql, pd.DataFrame({"x": ["1.50", "-2e1", "7"]})), [[4, -39, 15]]
    )
    words = pd.DataFrame({"x": ["n/a", "1,5", "<0.01", "", "3"]})
    assert_array_equal(select(engine, sql, words), [[NAN, NAN, NAN, NAN, 7]])


@each_database
def test_levels_that_are_numbers_match_in_a_decimal_column(engine):
    expression = formula("`dose=0.5` + 2*`dose=2`", dose=["0", "0.5", "2"])
    table = pd.DataFrame({"dose": [0.5, 2.0, 0.0, None]})
    result = select(engine, [expression.export(engine)], table, {"dose": "DECIMAL(5, 2)"})
    assert_array_equal(result, [[1, 2, 0, NAN]])


@each_database
def test_long_numbers_are_doubles(engine, tmp_path):
    text = "1.2345678901234567*2.3456789012345678*3.4567890123456789*x + 1/3*`s=b`/7e-30"
    expression = formula(f"{text} + 0.1234567890123456*`s=b`*1.2345678901234567", x=(), s="ab")
    table = pd.DataFrame({"x": [2, 3], "s": ["a", "b"]})
    assert_allclose(run(engine, expression, table, tmp_path), expression.evaluate(table), 1e-14)


@each_database
def test_the_far_ends_of_decays_peaks_and_logistic_curves(engine, tmp_path):
    decays = ["exp(-x)", "1e-3*exp(-x)*y", "exp(-x)/1e30", "exp(-x)**2", "exp(-x)*exp(-x*y)"]
    decays += ["0.5**x/y", "(1/x)**120", "y*(1 - exp(-x))"]
    curves = ["1/(1 + exp(x))", "1/(1 + exp(-x))", "1e-20*y/(2 + 500*exp(x))", "y/(0.1*exp(x) - 1)"]
    table = pd.DataFrame({"x": [1, 400, 700, 705, 709.9, 740, 744.2, 746, 900, 1e6], "y": 0.3})
    expressions = [formula(text, x=(), y=()) for text in decays + curves]
    expected = [expression.evaluate(table) for expression in expressions]
    assert_allclose(ENGINES[engine](expressions, table, tmp_path), expected, 1e-12, 1e-306)


@each_database
def test_a_row_outside_the_domain_is_null_and_stops_no_other(engine, tmp_path):
    texts = ["log(x)", "sqrt(x)", "1/x", "asin(x)", "acos(x)", "x**0.5", "x**-2", "x**y", "1/0"]
    texts += ["max(sqrt(x), 0)", "min(2, x**1.5)", "erf(log(x + 1))"]
    table = pd.DataFrame({"x": [0.5, 0.0, -2.0, -2.0, None], "y": [0.5, -1, 0.5, 3, 2]})
    expressions = [formula(text, x=(), y=()) for text in texts]
    expected = np.array([expression.evaluate(table) for expression in expressions])
    expected[np.isinf(expected)] = NAN
    assert_allclose(ENGINES[engine](expressions, table, tmp_path), expected, 1e-14)


@pytest.mark.parametrize("engine", ["sqlite", "mysql", "duckdb"])
def test_names_that_differ_only_in_case_are_refused_where_case_is_ignored(engine):
    with pytest.raises(ValueError, match=r"cannot tell 'T' from .* letter case"):
        formula("2*T", t=(), T=()).export(engine)
