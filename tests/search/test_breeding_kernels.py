"""The breeding kernel's claims about its members, checked with NumPy and SciPy."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from fewterms import Expression
from fewterms._expression.simplify import expand
from fewterms._expression.values import numpy_values
from fewterms._kernels.breeding.evolve import Scoring
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._posterior.domain import Domain
from fewterms._posterior.prior import DEFAULT_OPERATORS, build_grammar
from fewterms._posterior.problem import Problem
from fewterms._search.breeding.islands import Habitat, Island, row_block, written_out
from fewterms._search.breeding.seeds import CONSTANT_SKELETON, skeleton_of

NAMES = ["x", "z"]


@pytest.fixture(scope="module")
def bred():
    rng = np.random.default_rng(0)
    X = rng.uniform([-2, 0.5], [2, 3], (300, 2))
    y = np.sin(2 * X[:, 0]) / X[:, 1] + rng.normal(0, 0.1, 300)
    data = Observations(X, y, rng.uniform(1, 3, 300))
    problem = Problem.of(data, Gaussian(), y, Domain.of(X, seed=0), 2)
    grammar = build_grammar(DEFAULT_OPERATORS, np.ones(2), 2, np.zeros(2, bool))
    sample, scoring = row_block(problem.standard), Scoring(150.0, 0.7, 1.0, 5.0, 20)
    island = Island(Habitat(sample, problem.boxes, problem.largest_value, grammar, scoring, 30), 1)
    island.evolve(5000, [CONSTANT_SKELETON])
    return problem, island.members(100)


def with_numpy(tree, X):
    namespace = {}
    exec(Expression._from_tree(tree, NAMES).export("python"), namespace)
    return namespace["predict"](X)


def test_losses_are_those_of_the_written_formulas(bred):
    problem, members = bred
    X, y, shares = problem.standard.X, problem.standard.y, problem.standard.relative_weights
    assert len({member.key for member in members}) == 100
    for member in members:
        residuals = y - with_numpy(written_out(member.skeleton), X)
        assert member.loss == pytest.approx(shares @ residuals**2, rel=1e-6)


def test_constants_are_near_their_optimum(bred):
    problem, members = bred
    X, y, shares = problem.standard.X, problem.standard.y, problem.standard.relative_weights
    tree = written_out(members[0].skeleton)
    refit = least_squares(
        lambda values: np.sqrt(shares) * (y - numpy_values(tree.with_constants(values), X)),
        tree.values[tree.constant_nodes],
    )
    assert members[0].loss == pytest.approx(2 * refit.cost, rel=0.01)


def test_members_are_bounded_on_the_box(bred):
    problem, members = bred
    points = np.random.default_rng(1).uniform(*problem.boxes[0], (5000, 2))
    for member in members:
        values = with_numpy(written_out(member.skeleton), points)
        assert np.abs(values).max() < problem.largest_value


@pytest.mark.parametrize(
    "text", ["a*x/(b + x)", "a*exp(b*x)*z**c + d", "a/(b*x + c*z)**2", "a*sin(b*x + c)/sqrt(z)"]
)
def test_a_guess_keeps_its_values_as_a_skeleton_and_multiplied_out(text):
    rng = np.random.default_rng(0)
    tree = Expression.parse(text, NAMES)._tree
    tree = tree.with_constants(rng.uniform(0.5, 2, len(tree.constant_nodes)))
    X = rng.uniform(1, 2, (20, 2))
    np.testing.assert_allclose(
        numpy_values(written_out(skeleton_of(tree)), X), numpy_values(tree, X)
    )
    np.testing.assert_allclose(numpy_values(expand(tree), X), numpy_values(tree, X))
