import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from fewterms import Expression
from fewterms._columns.encoding import learn_encoding

RATIO = Expression.parse("flow/`flow rate`", ["flow", "idle", "flow rate"])


def parse(text):
    return Expression.parse(text, ["x", "y", "z"])


@pytest.mark.parametrize(
    "X",
    [
        [[6, np.nan, 3], [1, 0, 4]],
        np.asfortranarray([[6, 0, 3], [1, 0, 4]]),
        pd.DataFrame([[6, 0, 3], [1, 0, 4]]),
        pd.DataFrame({"flow rate": [3, 4], "note": ["a", "b"], "flow": [6.0, 1.0]}),
        {"flow rate": [3, 4], "flow": [6, 1]},
    ],
)
def test_evaluate_reads_arrays_by_position_and_frames_by_name(X):
    assert RATIO.evaluate(X).tolist() == [2, 0.25]


def test_evaluate_takes_one_row_of_a_frame():
    row = pd.DataFrame({"site": ["north"], "b": [4.0], "a": [2.0]}).iloc[0]
    assert Expression.parse("a/b").evaluate(row).tolist() == [0.5]


def test_evaluate_takes_one_column_flat_and_gives_a_constant_for_each_row():
    assert Expression.parse("x**3").evaluate([-2, 3]).tolist() == [-8, 27]
    assert parse("7").evaluate(np.zeros((2, 3))).tolist() == [7, 7]
    assert parse("x").evaluate(np.zeros((0, 3))).shape == (0,)


def test_outside_its_domain_a_formula_gives_no_substitute():
    np.testing.assert_array_equal(Expression.parse("log(x)").evaluate([-1, 1]), [np.nan, 0])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((2, 2)), "X has 2 columns, but the formula takes 3"),
        (np.ones(3), "rows and columns"),
        (np.ones((2, 3), complex), "real numbers"),
        ({"flow": [1], "flow_rate": [1]}, "needs the column 'flow rate'.*Did you mean 'flow_rate'"),
        ({"flow": ["<0.01"], "flow rate": [1]}, "'flow' must hold numbers"),
        (pd.DataFrame([[1, 2]], columns=["flow", "flow"]), "More than one column"),
    ],
)
def test_a_wrong_table_gets_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        RATIO.evaluate(X)


def test_a_level_is_read_from_its_column_or_its_indicator():
    table = pd.DataFrame({"site": ["a", "c", "b"], "x": [1, 2, 3]})
    encoding = learn_encoding(table, list(table.columns))
    tree = Expression.parse("x + 10*`site=c`", encoding.names)._tree
    expression = Expression._from_tree(tree, encoding)
    indicators = {"x": [1, 2, 3], "site=c": [0, 1, 0]}
    for X in (table, table.to_numpy(), encoding.encode(table), indicators):
        assert expression.evaluate(X).tolist() == [1, 12, 3]


def test_fitted_constants_print_as_numbers_and_are_named_apart_from_columns():
    tree = Expression.parse("a*c0 + b", ["c0"])._tree
    fitted = Expression._from_tree(tree, ["c0"])
    assert str(fitted) == "1*c0 + 1"
    assert fitted.constants == {"c1": 1.0, "c2": 1.0}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x + y*z", "z*y + x"),
        ("x - (y - z)", "z + x + -y"),
        ("x/y*2", "2*x/y"),
        ("-2*x", "-(x*2)"),
        ("exp(-x*y)", "exp(y*-x)"),
        ("x**2", "x**2.0"),
    ],
)
def test_order_and_signs_do_not_matter_to_equality(one, other):
    assert parse(one) == parse(other)
    assert hash(parse(one)) == hash(parse(other))


def test_different_formulas_are_unequal():
    texts = ["x - y", "y - x", "x + y", "x/y", "y/x", "x*y", "-x*y", "pdiv(x, y)", "x**y", "y**x"]
    texts += ["a*x + a", "a*x + b", "x + 1", "x + 1.0000000000000002", "x/(y/z)", "x/y/z"]
    assert len({parse(text) for text in texts}) == len(texts)
    assert Expression.parse("x", ["x"]) != parse("x")


def test_it_is_immutable_and_survives_pickling_and_copying():
    expression = parse("a*x/(b + x)")
    with pytest.raises(AttributeError):
        expression.size = 1
    expression.constants["a"] = 5
    for twin in (pickle.loads(pickle.dumps(expression)), copy.deepcopy(expression)):
        assert twin == expression
        assert twin.constants == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("variables", "error"), [("xy", TypeError), ([0], TypeError), (["x", "x"], ValueError)]
)
def test_variables_must_be_distinct_names(variables, error):
    with pytest.raises(error):
        Expression.parse("x", variables)
