import numpy as np
import pytest

from fewterms import Expression
from fewterms._expression.rewriting import conventional
from fewterms._posterior.prior import DEFAULT_OPERATORS


@pytest.mark.parametrize(
    ("awkward", "plain"),
    [
        ("sin(y - 1.5707963267949)", "-cos(y)"),
        ("-2*y/(x + 2/x)", "-2*x*y/(x**2 + 2)"),
        ("exp(-x**2 - log(y))", "exp(-x**2)/y"),
        ("z/((x - y)*(x + y))", "z/(x**2 - y**2)"),
        ("z + (w - z)/(x/y + 1)", "(x*z + y*w)/(x + y)"),
        ("x**2 - 2*x*y + y**2", "(x - y)**2"),
        ("0.5*z/(0.5*x + 0.5*y)", "z/(x + y)"),
        ("x*y + x*z + x*w", "x*(y + z + w)"),
    ],
)
def test_a_formula_is_written_as_a_person_would(awkward, plain):
    formula = Expression.parse(awkward, list("xyzw"))
    rewritten = formula._with_tree(conventional(formula._tree, DEFAULT_OPERATORS, range(4)))
    assert str(rewritten) == plain
    X = np.random.default_rng(0).uniform(1, 2, (20, 4))
    np.testing.assert_allclose(rewritten.evaluate(X), formula.evaluate(X), 1e-9)
