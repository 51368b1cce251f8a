"""Whether a formula is the law, by one rule for every method."""

import numpy as np

from benchmarks.problems.sample import Sample
from fewterms import Expression
from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER
from fewterms._model.fitting import polish
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations

_NINE_DIGITS = 1e-9
# Beside a pole, rounding alone takes more than seven of the sixteen digits.
_SHARE_OF_POINTS = 0.99
_REFITTED_ROWS = 200


def _sizes(y: Floats) -> Floats:
    """Where a law crosses zero it has no digits, so the smallest tenth count as larger."""
    return np.maximum(np.abs(y), np.quantile(np.abs(y), 0.1))


def is_exact(predictions: Floats, sample: Sample) -> bool:
    agrees = np.abs(predictions - sample.y_test) <= _NINE_DIGITS * _sizes(sample.y_test)
    return bool(agrees.mean() >= _SHARE_OF_POINTS)


@np.errstate(all="ignore")
def has_right_form(formula: str, sample: Sample) -> bool:
    """Whether it is exact once its numbers, other than exponents, are fitted without noise."""
    codes, values = Expression.parse(formula, variables=list(sample.columns))._tree
    is_exponent = (np.roll(codes, -1) == CODES["pow"]) & (2 * values % 1 == 0)
    is_number = (codes == NUMBER) | (codes == CONSTANT)
    freed = np.where(is_number, np.where(is_exponent, NUMBER, CONSTANT), codes).astype(np.int32)
    X, y = sample.X_test[:_REFITTED_ROWS], sample.y_test[:_REFITTED_ROWS]
    rows = Observations(X, y, np.ones(len(y)), _sizes(y))
    form, _ = polish(Form(Tree(freed, values)), rows, Gaussian())
    return is_exact(numpy_values(form.tree, sample.X_test), sample)
