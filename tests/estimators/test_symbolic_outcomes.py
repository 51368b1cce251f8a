"""The regressor on counts with an exposure, on survival times and on censored measurements."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fewterms import SymbolicRegressor, load, save
from fewterms._model.inference import fit
from fewterms._model.likelihoods import Cox
from fewterms._model.observations import Observations
from tests.model.test_outcome_likelihoods import form


def quick(**parameters):
    return SymbolicRegressor(**{"generations": 6, "random_state": 0} | parameters)


def columns(rng, rows):
    X = pd.DataFrame(rng.uniform(0.5, 4, (rows, 3)), columns=["dose", "age", "idle"])
    return X, (1.5 * np.log(X["dose"]) - 0.5 * X["age"]).to_numpy()


def follow_up(seed, rows=300):
    rng = np.random.default_rng(seed)
    X, eta = columns(rng, rows)
    times, ends = rng.exponential(np.exp(-eta)), rng.uniform(0, 6, rows)
    return X, np.minimum(times, ends), times > ends, np.exp(eta)


@cache
def cox():
    X, times, censored, _ = follow_up(0)
    return quick(family="cox").fit(X, times, censored=censored)


def test_survival_follows_the_true_curves(tmp_path):
    save(cox(), tmp_path / "model.json")
    model, (X, _, _, hazards) = load(tmp_path / "model.json"), follow_up(1)
    survival, true = model.predict_survival(X, [0, 0.5, 2]), np.exp(-np.outer(hazards, [0, 0.5, 2]))
    assert np.array_equal(survival, cox().predict_survival(X, [0, 0.5, 2]))
    assert (survival[:, 0] == 1).all() and np.abs(survival - true).mean() < 0.04
    lower, upper = model.predict_survival_interval(X, [0, 0.5, 2])
    assert ((lower <= survival) & (survival <= upper)).all()
    assert 0.03 < np.mean((upper - lower)[:, 1:]) < 0.2


def test_the_relative_hazard_is_one_for_the_row_that_the_note_names():
    note = next(each for each in cox().notes_ if "relative hazard" in each)
    named = dict(part.split() for part in note.rstrip(".").split("with ")[1].split(", "))
    row = {name: [float(value)] for name, value in named.items()}
    assert cox().expression_.evaluate(row) == pytest.approx(1)


def test_a_survival_interval_holds_the_truth_as_often_as_it_says():
    errors = []
    for seed in range(100):
        X, times, censored, _ = follow_up(seed, rows=100)
        table = np.c_[np.log(X["dose"]), X["age"]]
        model = fit(form(), Observations(table, times, np.ones(100), censored=censored * 1), Cox())
        (eta, directions), step = model.linear(np.array([[1.2, 1.0]])), model.likelihood.steps_at(1)
        miss = eta[0] + model.likelihood.baseline[step] - (1.5 * 1.2 - 0.5)
        errors.append(miss / model.likelihood.step_errors(directions, [step])[0, 0])
    assert np.std(errors) == pytest.approx(1, abs=0.2)


def test_with_an_exposure_the_formula_is_the_rate():
    rng = np.random.default_rng(0)
    (X, eta), years = columns(rng, 300), np.r_[0, rng.uniform(1, 30, 299)]
    y = rng.poisson(years * np.exp(eta) * rng.gamma(8, 1 / 8, 300))
    model = quick(family="negative_binomial").fit(X, y, exposure=years)
    assert np.median(np.abs(model.predict(X) / np.exp(eta) - 1)) < 0.1
    assert model.predict(X, exposure=years) == pytest.approx(years * model.predict(X))
    lower, upper = model.predict_interval(X, 0.8, exposure=years)
    assert 0.8 < np.mean((lower <= y) & (y <= upper)) < 0.95


@pytest.mark.parametrize("family", ["gaussian", "student", "lognormal"])
def test_values_under_a_limit_do_not_bend_the_formula(family):
    rng = np.random.default_rng(0)
    X, eta = columns(rng, 120)
    link = np.exp if family == "lognormal" else np.array
    true = eta + rng.normal(0, 0.1, 120)
    model = quick(family=family).fit(X, link(true.clip(-0.5)), censored=-1 * (true < -0.5))
    hidden = (eta > -1.2) & (eta < -0.5)
    assert model.predict(X)[hidden] == pytest.approx(link(eta[hidden]), abs=0.2)
    assert any("are only limits" in note for note in model.notes_)


@pytest.mark.parametrize(
    ("family", "y", "arguments", "message"),
    [
        ("cox", 1, {"censored": 1}, "no event"),
        ("cox", -1, {}, "never negative"),
        ("cox", 1, {"censored": [-1, 0, 0, 0]}, "lognormal family takes both"),
        ("gaussian", 1, {"censored": [0, 2, 0, 0]}, "censored is 2 in row 1"),
        ("gaussian", 1, {"exposure": 1}, "exposure does not apply .* poisson, negative_binomial"),
        ("poisson", 1, {"sigma": 1}, "sigma does not apply"),
        ("negative_binomial", -1, {}, "never negative"),
        ("poisson", 1, {"exposure": [1, -2, 1, 1]}, "is -2 in row 1"),
        ("poisson", 1, {"exposure": [1, 0, 1, 1]}, "0 in row 1, whose count is 2"),
        ("gaussian", 1, {"row_groups": ["a", None, "b", "c"]}, "missing value in row 1"),
    ],
)
def test_an_outcome_that_cannot_be_fitted_is_named(family, y, arguments, message):
    with pytest.raises(ValueError, match=message):
        quick(family=family).fit(np.eye(4), y * np.arange(1, 5), **arguments)


@pytest.mark.parametrize(("times", "message"), [(99, "followed for longer"), ([-1], "from 0 on")])
def test_survival_is_not_given_outside_the_follow_up(times, message):
    with pytest.raises(ValueError, match=message):
        cox().predict_survival(follow_up(1)[0], times)


def test_a_hazard_without_an_intercept_pays_for_its_first_constant_too():
    rng = np.random.default_rng(0)
    tables = ((rng.normal(size=(60, 3)), rng.exponential(size=60)) for _ in range(20))
    assert sum(quick(family="cox", generations=2).fit(X, y).found_ for X, y in tables) <= 2
