"""The reference model, and the formulas that follow it."""

import re
from collections import Counter

import numpy as np
import pytest

from fewterms import SymbolicRegressor
from fewterms._model.likelihoods import Gaussian, Poisson
from fewterms._model.observations import Observations
from fewterms._posterior.domain import Domain
from fewterms._posterior.problem import Problem
from fewterms._posterior.reference import _ridge, references


def problem_of(X, y, likelihood=None):
    rows = Observations(X, y * 1.0, np.ones(len(y)))
    return Problem.flat(rows, likelihood or Gaussian(), Domain.of(X, 0))


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_the_ridge_is_the_normal_posterior_in_either_form(shape):
    rng = np.random.default_rng(0)
    terms, target, new = (
        rng.normal(size=shape),
        rng.normal(size=shape[0]),
        rng.normal(size=(3, shape[1])),
    )
    covariance = np.linalg.inv(terms.T @ terms + np.eye(shape[1]))
    weights, determined, occam, variances = _ridge(terms, target)
    assert weights == pytest.approx(covariance @ terms.T @ target)
    assert determined == pytest.approx(1 - covariance.diagonal())
    assert occam == pytest.approx(-np.linalg.slogdet(covariance)[1] / 2)
    assert variances(new) == pytest.approx(np.diag(new @ covariance @ new.T))


@pytest.mark.parametrize("counts", [False, True])
def test_the_reference_follows_curves_and_products(counts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    eta = 2 + np.tanh(2 * X[:, 0]) + 0.3 * X[:, 1] * X[:, 2]
    y = rng.poisson(np.exp(eta)) if counts else rng.normal(eta, 0.3)
    reference = references(problem_of(X[:200], y[:200], Poisson() if counts else None))[0]
    assert np.std(reference.smooth.at(X[200:]) - eta[200:]) < 0.2 and reference.log_evidence > 50


def test_noise_seldom_gives_the_reference_evidence():
    tables = np.random.default_rng(0).normal(size=(40, 40, 5))
    evidences = [references(problem_of(t[:, 1:], t[:, 0]))[0].log_evidence for t in tables]
    assert np.median(evidences) < 0 and np.mean(np.array(evidences) > np.log(6)) <= 0.05


def test_units_do_not_change_the_reference():
    rng = np.random.default_rng(0)
    X, units = rng.lognormal(size=(50, 3)), np.array([1e-7, 3, 1e9])
    y = rng.normal(np.log(X) @ [1, 0.5, 0])
    plain, scaled = references(problem_of(X, y))[0], references(problem_of(X * units, 70 * y))[0]
    np.testing.assert_allclose(scaled.eta, 70 * plain.eta, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_without_a_law_the_formula_is_tame_and_readable(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 1, (60, 6))
    y = rng.normal(np.log(X) @ [1, 0.8, -0.6, 0.5, 0.4, 0])
    model = SymbolicRegressor(generations=15, random_state=0).fit(X, y)
    assert model.found_ and max(Counter(re.findall(r"x\d", model.formula_)).values()) <= 2
    assert np.abs(model.predict(np.r_[0 * X[:1], -0.1 + 0 * X[:1], 2 * X])).max() < 3 * np.ptp(y)


def test_beside_a_law_the_average_is_the_law():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(1, 5, (2, 40, 3))
    model = SymbolicRegressor(generations=15, random_state=0).fit(
        X, rng.normal(7 * X[:, 0] / X[:, 1], 0.3)
    )
    np.testing.assert_allclose(model.predict_average(new), model.predict(new), atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_inside_a_link_does_not_run_away_past_the_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (60, 6))
    y = np.exp(rng.normal(2 * X[:, 0] ** 2 + X[:, 1:] @ [1, -0.8, 0.7, 0.6, 0.5], 0.4))
    model = SymbolicRegressor(family="lognormal", generations=15, random_state=0).fit(X, y)
    far = np.where(np.eye(6), 3.0, X[X[:, 0].argmax()])
    assert model.candidates_["shrunken"][0]
    assert model.predict(far).max() < 12 * y.max()


def test_the_average_of_a_skewed_target_does_not_discount_its_large_values():
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, new = rng.normal(size=(2, 60, 5))
        seen, truth = (np.exp(each @ [0.9, 0.6, 0.5, 0.4, 0.3]) for each in (X, new))
        y = seen * rng.lognormal(0, 0.4, 60)
        model = SymbolicRegressor(family="student", generations=15, random_state=0).fit(X, y)
        errors.append(np.sqrt(np.mean((model.predict_average(new) - truth) ** 2)) / truth.std())
    assert np.mean(errors) < 1 / 3
