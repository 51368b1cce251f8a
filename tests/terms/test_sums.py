from collections import Counter
from itertools import islice

import numpy as np
import pytest

from fewterms._expression.values import numpy_values
from fewterms._terms.dictionary import Dictionary
from fewterms._terms.shapes import forward_selection

OPERATORS = {"add", "mul", "div", "max", "min", "square", "sqrt", "log"}
X = np.random.default_rng(0).uniform(0.2, 4, (200, 4))


def sums(y, operators=OPERATORS):
    return Dictionary(X, len(X), np.arange(4), operators).sums(y, np.ones(len(X)))


def test_forward_selection_takes_the_column_that_least_squares_would():
    rng = np.random.default_rng(1)
    columns, y = rng.normal(size=(40, 8)) + rng.normal(size=(40, 1)), rng.normal(size=40)
    chosen = []
    for found in forward_selection(columns, y, np.ones(40)):
        errors = {
            at: np.linalg.lstsq(np.c_[np.ones(40), columns[:, [*chosen, at]]], y)[1][0]
            for at in set(range(8)) - set(chosen)
        }
        assert found == min(errors, key=errors.get)
        chosen.append(found)
    assert len(chosen) == 8


def test_a_sum_of_plain_shapes_is_recovered_with_its_largest_effect_first():
    y = 0.3 * X[:, 0] + 4 * np.log(X[:, 1]) + X[:, 2] * X[:, 3] / 3
    [total] = islice(sums(y), 2, 3)
    assert [shape.kind.word for shape in total.shapes] == ["logarithm", "product", "linear"]
    assert numpy_values(total.tree(), X) == pytest.approx(y)


def test_a_column_has_one_shape_and_one_product_and_a_value_everywhere():
    *_, longest = sums(np.sin(2 * X).sum(axis=1) + X.prod(axis=1))
    slots = Counter((at, len(shape.inputs)) for shape in longest.shapes for at in shape.inputs)
    assert max(slots.values()) == 1
    assert np.isfinite(numpy_values(longest.tree(), np.r_[0 * X, -X])).all()


def test_only_the_given_operators_are_used():
    *_, longest = sums(np.log(X).sum(axis=1), {"add", "mul"})
    assert {shape.kind.word for shape in longest.shapes} <= {"linear", "product"}
