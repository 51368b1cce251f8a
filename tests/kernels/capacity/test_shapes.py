import math

import numpy as np
import pytest

from fewterms import Expression
from fewterms._capacity.dimension import (
    UndefinedClassError,
    linearised_dimension,
    linearised_dimensions,
    measure,
)
from fewterms._capacity.experiments import (
    MOST_PARAMETERS,
    ExperimentDesign,
    FunctionClass,
    with_parameters,
)
from fewterms._kernels.capacity.linear import PARAMETERS
from tests.reference_trees import random_tree


def parsed(text):
    return Expression.parse(text, variables=["x", "z"])._tree.codes.copy()


def one_at_a_time(shape, parameters, design):
    try:
        reading = measure(
            FunctionClass.of(with_parameters(shape, parameters)), design, "linearised", None
        )
    except UndefinedClassError:
        return math.inf
    return reading.dimension if reading else 0.0


@pytest.mark.parametrize(
    ("parameters", "weighted"),
    [
        ("constants", "sin(x) - a*z"),
        ("leaves", "(sin(x*p) - a*(z*q))*scale + offset"),
        ("nodes", "(sin(x*p)*q - a*(z*r)*s)*t*scale + offset"),
    ],
)
def test_weights_go_where_they_are_asked_for(parameters, weighted):
    tree = with_parameters(parsed("sin(x) - a*z"), parameters)
    assert tree.codes.tolist() == parsed(weighted).tolist()


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.parametrize("uniform", [True, False])
def test_a_batch_reads_as_its_trees_do_alone(parameters, uniform):
    rng, design = np.random.default_rng(1), ExperimentDesign(7, uniform)
    shapes = [random_tree(rng, 40, depth % 6).codes for depth in range(60)]
    shapes += [parsed("a*log(x) + b"), parsed("a*sqrt(-exp(x))")]
    expected = [one_at_a_time(shape, parameters, design) for shape in shapes]
    assert linearised_dimensions(shapes, parameters, design).tolist() == expected
    assert 1 < expected[-2] < expected[-1] == math.inf


def test_a_jacobian_is_read_without_its_undefined_points_or_its_units():
    jacobian = np.random.default_rng(0).uniform(-1, 1, (203, 5))
    reading = linearised_dimension(jacobian, 0)
    assert reading == pytest.approx(5, rel=0.2)
    spoilt = np.vstack([np.full(5, np.nan), jacobian * [1e30, 1, 1e-30, 1, 1], np.full(5, np.inf)])
    assert linearised_dimension(spoilt, 0) == pytest.approx(reading)


@pytest.mark.parametrize("jacobian", [np.zeros((9, 2)), np.ones((9, 0)), np.full((9, 2), np.nan)])
def test_a_jacobian_without_effect_reads_zero(jacobian):
    assert linearised_dimension(jacobian, 0) == 0


def test_a_rank_past_the_limit_reads_as_the_limit():
    jacobian = np.random.default_rng(0).uniform(-1, 1, (256, 200))
    assert linearised_dimension(jacobian, 0) == pytest.approx(MOST_PARAMETERS, rel=0.2)
