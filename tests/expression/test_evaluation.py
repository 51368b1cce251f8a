import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewterms._expression.evaluation import Linearisation, enclose, jacobian
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_bounds, numpy_slopes, numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT, OPERATORS, VARIABLE
from tests.reference_trees import plain_values, random_tree, single_operator


def evaluate(tree, X):
    return Linearisation(tree, X).at()[0]


each_operator = pytest.mark.parametrize("operator", OPERATORS, ids=lambda each: each.name)

EDGES = [
    0.0,
    1.0,
    0.5,
    2.0,
    3.0,
    1e-310,
    1e-300,
    1e-9,
    709.5,
    710.0,
    744.0,
    1e6,
    1e22,
    1e308,
    np.inf,
]
EDGES = [np.nan, *EDGES, *(-edge for edge in EDGES)]


@each_operator
def test_values_match_numpy_at_the_edges(operator):
    X = np.array(list(itertools.product(EDGES, repeat=2)))
    tree = single_operator(operator)
    assert_allclose(evaluate(tree, X), plain_values(tree, X), rtol=1e-12, atol=1e-322)


@each_operator
def test_values_match_numpy_to_the_last_digits(operator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2)) * 10 ** rng.uniform(-8, 7, size=(20_000, 2))
    tree = single_operator(operator)
    tolerance = 1e-12 if operator.name == "pow" else 1e-15
    assert_allclose(evaluate(tree, X), plain_values(tree, X), rtol=tolerance, atol=1e-320)


@pytest.mark.parametrize("rows", [0, 1, 7, 50, 256, 257, 1000, 8450])
def test_random_trees_match_numpy(rows):
    rng = np.random.default_rng(rows)
    X = rng.uniform(-2, 2, size=(rows, 3))
    for _ in range(40):
        tree = random_tree(rng, 3, 3)
        assert_allclose(evaluate(tree, X), plain_values(tree, X), rtol=1e-8, atol=1e-10)


def test_a_sine_of_a_huge_exponential_equals_numpys():
    tree = Tree.of([(VARIABLE, 0), (CODES["exp"], 0), (CODES["sin"], 0)])
    X = np.linspace(20, 40, 200)[:, None]
    assert_allclose(numpy_values(tree, X), np.sin(np.exp(X[:, 0])), rtol=1e-12)


def central_difference(function, step=1e-6):
    with np.errstate(all="ignore"):
        return (function(step) - function(-step)) / (2 * step)


@each_operator
def test_slopes_match_finite_differences(operator):
    X = np.random.default_rng(1).uniform(0.2, 2, size=(60, 2))
    if operator.name not in ("pow", "sqrt", "log"):
        X[::2] *= -1
    tree = single_operator(operator)
    slopes = jacobian(tree, X, np.arange(operator.arity))
    for column in range(operator.arity):
        along = np.eye(2)[column]
        expected = central_difference(
            lambda step, along=along: plain_values(tree, X + step * along)
        )
        assert_allclose(slopes[:, column], expected, rtol=1e-6, atol=1e-8)


def test_jacobians_of_random_trees_match_finite_differences():
    rng = np.random.default_rng(2)
    X = rng.uniform(0.3, 2, size=(300, 2))
    compared = 0
    for _ in range(200):
        tree = random_tree(rng, 2, 4)
        for slope, node in zip(jacobian(tree, X).T, tree.constant_nodes, strict=True):

            def nudged(step, tree=tree, node=node):
                values = tree.values + step * (np.arange(tree.size) == node)
                return plain_values(Tree(tree.codes, values), X)

            fine, coarse = central_difference(nudged), central_difference(nudged, 1e-4)
            smooth = np.isclose(fine, coarse, rtol=1e-5, atol=0) & (np.abs(fine) > 1e-3)
            smooth &= np.isfinite(fine)
            assert_allclose(slope[smooth], fine[smooth], rtol=1e-4)
            compared += smooth.sum()
    assert compared > 10_000


def test_numpy_gives_the_kernels_slopes_and_bounds():
    rng = np.random.default_rng(3)
    X = rng.uniform(0.3, 2, size=(40, 2))
    for tree in (random_tree(rng, 2, 3) for _ in range(200)):
        values, slopes = numpy_slopes(tree, X, tree.constant_nodes)
        assert_allclose(values, numpy_values(tree, X), rtol=0)
        tame = np.abs(values) < 1e3
        assert_allclose(slopes[tame], jacobian(tree, X)[tame], rtol=1e-6, atol=1e-9)
        assert_allclose(numpy_bounds(tree, X, X + 0.3), enclose(tree, X, X + 0.3), 1e-6, 1e-9)


def assert_enclosed(tree, rng, scale=1.0):
    lows = scale * rng.uniform(-4, 4, size=(30, 2))
    highs = lows + scale * rng.exponential(1.5, size=(30, 2))
    bounded = 0
    for low, high, least, most in zip(lows, highs, *enclose(tree, lows, highs), strict=True):
        if np.isfinite(least) and np.isfinite(most):
            values = plain_values(tree, np.vstack([low, high, rng.uniform(low, high, (60, 2))]))
            slack = 1e-9 * (1 + abs(least) + abs(most))
            assert np.all((values >= least - slack) & (values <= most + slack))
            bounded += 1
    return bounded


@each_operator
def test_each_interval_rule_contains_the_true_range(operator):
    tree, rng = single_operator(operator), np.random.default_rng(3)
    assert assert_enclosed(tree, rng) + assert_enclosed(tree, rng, scale=0.25) >= 10


@pytest.mark.parametrize("exponent", [-3, -2, 0, 2, 4, 5])
def test_whole_powers_of_negative_numbers_are_enclosed(exponent):
    tree = Tree.of([(VARIABLE, 0), (CONSTANT, exponent), (CODES["pow"], 0)])
    assert assert_enclosed(tree, np.random.default_rng(4)) >= 15


def test_intervals_of_random_trees_contain_the_true_range():
    rng = np.random.default_rng(5)
    assert sum(assert_enclosed(random_tree(rng, 2, 3), rng) for _ in range(80)) > 1000


def test_a_pole_is_not_hidden_by_a_bounded_function():
    tree = Tree.of([(CONSTANT, 1), (VARIABLE, 0), (CODES["div"], 0), (CODES["sin"], 0)])
    low, _ = enclose(tree, np.array([[-1.0], [1.0]]), np.array([[1.0], [2.0]]))
    assert np.isfinite(low).tolist() == [False, True]


@pytest.mark.parametrize(
    "codes",
    [[CODES["add"]], [VARIABLE, VARIABLE], [VARIABLE + 2], [VARIABLE, 50], [-1], [VARIABLE, 0, 64]],
)
def test_broken_trees_never_reach_a_kernel(codes):
    with pytest.raises(ValueError, match="formula"):
        evaluate(Tree.of((code, 0.0) for code in codes), np.zeros((3, 2)))


@each_operator
def test_numpy_alone_gives_the_same_values_at_the_edges(operator):
    X = np.array(list(itertools.product(EDGES, repeat=2)))
    tree = single_operator(operator)
    assert_allclose(numpy_values(tree, X), plain_values(tree, X), rtol=1e-14, atol=1e-322)


def test_numpy_alone_needs_little_more_memory_than_the_result():
    tree, X = random_tree(np.random.default_rng(6), 2, 5, ["add", "mul"]), np.ones((10**6 + 1, 2))
    tracemalloc.start()
    values = numpy_values(tree, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tree.size > 20 and peak < 1.2 * values.nbytes
    assert np.array_equal(values, plain_values(tree, X))


def test_a_finished_formula_is_evaluated_and_exported_without_numba():
    script = (
        "import sys; from fewterms import Expression, _export; e = Expression.parse('erf(x)/y');"
        "[e.export(name) for name in _export.FORMATS];"
        "print(e.evaluate([[9, 2]]), 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0.5] False\n"
