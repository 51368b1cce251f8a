import random

import numpy as np
import pytest

from fewterms._columns.encoding import NEW_GROUP, Column, Encoding
from fewterms._expression.own_formulas import FormulaReader, named_columns, read_definitions
from fewterms._expression.parsing import parse
from fewterms._expression.tree import check_tree

TABLE = Encoding((Column("x"), Column("c [mM]"), Column("plate id", (NEW_GROUP, "1", "2"))))


def read(formula, functions=None):
    return FormulaReader(TABLE, read_definitions(functions)).read(formula)


@pytest.mark.parametrize(
    ("formula", "functions", "written"),
    [
        ("a*sat(2*x, k)", ["sat(x, k) = x/(k + x)"], "a*((2*x)/(k + 2*x))"),
        ("g(g(x))", {"f(u)": "u + b", "g(e)": "f(e)*e^2"}, "(((x+b)*x^2) + b)*((x+b)*x^2)^2"),
        ("f(x, a) - f(a, x)", "f(a, x) = a - x", "(x - a) - (a - x)"),
        ("line(c [mM])", None, "intercept + slope*`c [mM]`"),
        ("line(x, 0, b) + slope*line(x)", None, "0 + b*x + slope*(intercept + slope2*x)"),
        ("line(x)", ["line(x) = 2*x"], "2*x"),
    ],
)
def test_functions_and_curves_are_written_out(formula, functions, written):
    own, plain = read(formula, functions), parse(written, TABLE.names)
    np.testing.assert_array_equal(own.tree, plain.tree)
    assert own.constant_names == plain.constant_names


@pytest.mark.parametrize("column", ["plate id", "`plate id`"])
def test_a_constant_for_each_group(column):
    formula = f"line(c [mM], a[{column}], b)"
    assert read(formula)[1:] == (("a", "b"), {"a": "plate id"})
    assert named_columns([formula], ["x", "c [mM]", "plate id"]) == (
        {"c [mM]", "plate id"},
        {"plate id"},
    )


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["f(x) = f(x)"], "unknown function 'f'"),
        (["exp(x) = x"], "a function already"),
        (["f(x, x) = x"], "two arguments"),
        (["f = x"], "must be a list such as"),
        ({"f(x)": len}, "Cannot read"),
        (3, "must be a list such as"),
        (["f(x, y) = x"], r"takes \(x, y\), not 1"),
        (["f0(x) = x*x", *(f"f{k + 1}(x) = f{k}(f{k}(x))" for k in range(60))], "over the limit"),
        ([f"f{k}(x) = x" for k in range(101)], "the limit is 100"),
    ],
)
def test_a_bad_function_is_named(functions, message):
    with pytest.raises(ValueError, match=message):
        read("f(x)", functions)


def test_any_text_gives_a_whole_tree_or_a_message():
    pieces = [
        "x",
        "a",
        "b",
        "2",
        "a[plate id]",
        "c [mM]",
        "plate id",
        "f(",
        "hill(",
        "line(",
        "exp(",
    ]
    pieces += [*"[]()),,+-*^`=e ", "f(x, a)", "line(x)", "+", "*"]
    rng, accepted = random.Random(0), 0
    for _ in range(2500):
        formula, body = ("".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(2))
        try:
            own = read(formula, [f"f(a, b) = {body if rng.random() < 0.2 else 'a/b'}"])
        except ValueError as error:
            assert str(error).endswith((".", "?"))
            continue
        check_tree(own.tree, len(TABLE.names))
        assert len(own.constant_names) == len(own.tree.constant_nodes)
        assert own.by.keys() <= set(own.constant_names)
        accepted += 1
    assert accepted > 100
