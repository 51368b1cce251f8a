"""The proofs behind `monotonic_cst` and `target_range`, against dense grids."""

import numpy as np
import pytest
from scipy.optimize import nnls

from fewterms._expression.parsing import parse
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import BRED_OPERATORS, CODES, OPERATORS
from fewterms._model.constraints.bounds import Slope
from fewterms._model.constraints.shape import Limit, Monotone, repair
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian

BOX = np.array([[0.0, 1.0], [10.0, 3.0]])


def tree(text):
    return parse(text, ["x", "z"]).tree


@pytest.mark.parametrize("name", BRED_OPERATORS)
def test_a_slope_lies_within_its_enclosure(name):
    arguments = ["0.9*x*z", "x + z"][: OPERATORS[CODES[name]].arity]
    formula, rng = tree(f"x*{name}({', '.join(arguments)}) - x"), np.random.default_rng(0)
    lows, highs = np.sort(rng.uniform(-1, 1, (2, 400, 2)), axis=0)
    low, high = Slope(formula, 0).enclose(lows, highs)
    points, step = rng.uniform(lows, highs, (20, 400, 2)).reshape(-1, 2), np.array([1e-7, 0])
    rises = numpy_values(formula, points + step) - numpy_values(formula, points - step)
    slopes = rises.reshape(20, -1) / 2e-7
    assert np.isfinite(low + high).sum() > 20
    assert not np.any((slopes < low - 1e-4) | (slopes > high + 1e-4))


@pytest.mark.parametrize(
    "text",
    [
        "x**0.5/(2 + x**0.5)",
        "z*x**4/(30 + x**4)",
        "x*z/((1e-6 + 3*x)*(2 + z))",
        "exp(x*z)/(1 + exp(x*z))",
        "x + 0.99*sin(x)",
        "2*x - 2*max(x, 4)",
        "max(x, 4) + min(x, 4) - 0.5*x",
        "(x - 5)**3",
        "z",
    ],
)
def test_rising_formulas_are_proved(text):
    assert not Monotone(BOX, 0, 1, "x").violation(tree(text))


def test_a_dip_between_any_rows_is_found():
    dip = tree("x - 0.01*exp(-((x - 6.283)/0.001)**2)")
    assert Monotone(BOX, 0, 1, "x").violation(dip) == "falls with x near 6.28"
    assert Monotone(BOX, 0, 1, "x").violation(tree("x*(2.99 - z)")).startswith("falls with x")
    assert Monotone(BOX, 1, -1, "z").violation(tree("x*z")).startswith("rises with z")


def test_a_range_is_proved_where_plain_intervals_are_too_loose():
    assert not Limit(BOX, 100, -1).violation(tree("100*x/(1e-6 + x)"))
    assert Limit(BOX, 100, -1).violation(tree("201*x/(1e-6 + 2*x)")) == "goes above 100"
    hump = tree("x*(10 - x) + z*(4 - z)")  # 29 at its top
    assert not Limit(BOX, 29.5, -1).violation(hump)
    assert Limit(BOX, 28.9, -1).violation(hump) == "goes above 28.9"


def test_mended_constants_are_near_the_constrained_least_squares():
    x = np.linspace(0, 10, 30)
    X, y = np.column_stack([x, np.ones(30)]), 8 * x - 0.5 * x**2
    free = Form(tree("a*x + b*x**2 + c").with_constants(np.array([8.0, -0.5, 0.0])))
    form = repair(free, Gaussian(), X, np.ones(30), [Monotone(BOX, 0, 1, "x")])
    # A parabola rises on the box if its slopes at both ends are positive.
    terms = np.column_stack([x - x**2 / 20, x**2 / 20])
    least = nnls(terms - terms.mean(axis=0), y - y.mean())[1]
    assert least < np.linalg.norm(numpy_values(form.tree, X) - y) < 1.03 * least
