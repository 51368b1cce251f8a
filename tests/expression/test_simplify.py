import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewterms import Expression
from fewterms._expression.simplify import simplify
from fewterms._expression.tree import check_tree
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS
from tests.reference_trees import CONTINUOUS, plain_values, random_tree

ALGEBRAIC = (
    "add",
    "sub",
    "mul",
    "div",
    "square",
    "cube",
    "sqrt",
    "pow",
    "neg",
    "exp",
    "log",
    "abs",
)


@pytest.mark.parametrize("names", [ALGEBRAIC, ALGEBRAIC[:4], CONTINUOUS])
def test_simplification_keeps_values_and_adds_no_constants(names):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(40, 2))
    compared = 0
    for _ in range(600):
        tree = random_tree(rng, 2, 4, names)
        simpler = simplify(tree)
        check_tree(simpler, 2)
        assert len(simpler.constant_nodes) <= len(tree.constant_nodes)
        before, nearby = plain_values(tree, X), plain_values(tree, X * (1 + 1e-12))
        # Where a value hangs on rounding, or on dividing by zero, there is nothing to keep.
        steady = np.isclose(before, nearby, rtol=1e-9, atol=0) & (abs(before) < 1e9)
        for end in range(tree.size):
            steady &= np.isfinite(plain_values(subtree(tree, end), X))
        assert_allclose(plain_values(simpler, X)[steady], before[steady], rtol=1e-6, atol=1e-9)
        compared += steady.sum()
    assert compared > 10_000


def subtree(tree, end):
    heights = tree.heights
    start = max((node + 1 for node in range(end) if heights[node] < heights[end]), default=0)
    return type(tree)(tree.codes[start : end + 1], tree.values[start : end + 1])


def simplified(text, **options):
    expression = Expression.parse(text, variables=["x", "z"])
    return expression._with_tree(simplify(expression._tree, **options))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x*x*z/x", "x*z"),
        ("x + 0*z + x", "2*x"),
        ("sqrt(x**2)", "sqrt(x**2)"),
        ("(2*x)**2*x**2", "4*x**4"),
        ("exp(x)*exp(-z)", "exp(x - z)"),
        ("1/(1/x)", "x"),
        ("-x + z", "z - x"),
        ("x**1*z**0", "x"),
    ],
)
def test_known_simplifications(text, expected):
    assert str(simplified(text)) == expected


@pytest.mark.parametrize(
    ("text", "constants"),
    [("a*x + b*x + c", 2), ("a*x/(b*x + c)", 2), ("a*exp(b*x + c)", 2), ("a*log(b*x) + c", 2)],
)
def test_redundant_constants_merge(text, constants):
    assert len(simplified(text).constants) == constants


@pytest.mark.parametrize("operators", [{"mul"}, {"mul", "square"}, {"mul", "pow"}])
def test_powers_are_written_with_the_allowed_operators(operators):
    expression = simplified("x**4*z**3", operators=operators)
    codes = expression._tree.codes
    assert {OPERATORS[code].name for code in codes[codes < CONSTANT]} <= operators
    assert_allclose(expression.evaluate([[2.0, -3.0]]), [-432.0])
