import numpy as np
import pytest

from fewterms import Expression, SymbolicRegressor
from fewterms._model.fitting import polish
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain, widened_boxes
from fewterms._posterior.prior import DEFAULT_OPERATORS, code_length, node_costs
from fewterms._posterior.problem import SEARCH_ORIGIN, Problem, Proposal, SearchSettings
from fewterms._posterior.scorer import Scorer
from fewterms._running.progress import Clock
from fewterms._search.exact.recovery import with_law


def problem_of(x, y):
    data = Observations(x[:, None], y, np.ones(len(y)))
    return Problem.of(data, Gaussian(), y, Domain.of(data.X, seed=0), 1)


def test_the_left_out_loss_of_a_linear_model_is_that_of_real_refits():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 15))
    problem, form = problem_of(x, y), Form(Expression.parse("a*x**2 + b*x + c", ["x"])._tree)
    proposal = Proposal(polish(form, problem.data, Gaussian())[0], SEARCH_ORIGIN)
    judged = Assessment(proposal, problem, SearchSettings(DEFAULT_OPERATORS, 50, 1, 1))
    refits = [np.polyfit(np.delete(x, row), np.delete(y, row), 2) for row in range(15)]
    errors = y - [np.polyval(refit, at) for refit, at in zip(refits, x, strict=True)]
    assert judged.left_out_loss * y.var() == pytest.approx(np.mean(errors**2), rel=1e-5)
    assert judged.constants == 3
    assert judged.h == pytest.approx(3, abs=0.8)


@pytest.mark.parametrize(("settings", "laws"), [(5, 0), (20, 1)])
def test_an_exact_wave_through_a_handful_of_settings_is_no_law(settings, laws):
    x = np.resize(np.linspace(1.0, 5.0, settings), 40)
    scorer = Scorer(problem_of(x, np.sin(2 * x)), SearchSettings(DEFAULT_OPERATORS, 50, 1, 1))
    wave = Expression.parse("sin(2*x)", ["x"])._tree
    assert len(with_law(wave, [], scorer, Clock())) == laws


def test_a_structure_costs_more_among_more_columns():
    tree = Expression.parse("a*x*z + b", ["x", "z"])._tree
    few, many = (code_length(tree, node_costs(DEFAULT_OPERATORS, count)) for count in (2, 20))
    assert many - few == pytest.approx(2 * np.log(10))


def test_a_positive_column_crosses_zero_only_in_the_outer_box():
    X = np.column_stack([np.linspace(0.2, 10.2, 30), np.geomspace(0.2, 1000, 30)])
    inner, outer = widened_boxes(X, np.zeros(2, bool))
    np.testing.assert_allclose([inner[0], outer[0]], [[0.1, 0.1], [-0.8, 0.1]])


@pytest.mark.parametrize("least", [0, 1])
def test_nearby_points_reach_past_a_long_tail(least):
    x = np.r_[least, np.geomspace(1, 1000, 40)]
    with np.errstate(all="ignore"):
        points = problem_of(x, x).domain.points
    assert points.min() >= 0
    assert points.max() > 1500


def found(X, y):
    return SymbolicRegressor(generations=20, random_state=0).fit(X, y)


@pytest.mark.parametrize("slip", [25, 200])
def test_no_term_is_spent_on_one_wild_row(slip):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 9, (35, 2))
    y = 6 * X[:, 0] + rng.normal(0, 1, 35)
    y[7] += slip
    assert found(X, y).expression_.size <= 5


def test_two_missing_value_codes_get_no_spikes():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 9, (20, 1))
    y = 3 * X[:, 0] + rng.normal(0, 0.1, 20)
    y[[3, 9]] = -999
    candidates = found(X, y).candidates_
    assert candidates["size"][0] <= 5
    assert not candidates["tied"][candidates["error"] < 100].any()


def test_noise_of_mean_zero_is_not_a_slope_but_a_clear_trend_is():
    draws = [np.random.default_rng(seed).normal(size=(40, 4)) for seed in range(8)]
    assert not any(found(draw[:, 1:], draw[:, 0]).found_ for draw in draws)
    assert all(found(draw[:, 1:], 5 + draw[:, 0] + draw[:, 1]).found_ for draw in draws)
