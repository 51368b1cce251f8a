"""The published methods give, for a seed, exactly what they gave when they were checked."""

import json
from pathlib import Path

import numpy as np
import pytest

import fewterms

KEPT = Path(__file__).with_name("seeded_results.json")
METHODS = ["PST2E", "Stability", "PGA", "Bolasso", "RandomLasso", "BaggedStepwise"]
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]


def table():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(80, 8))
    return X, X[:, :3] @ [0.8, -0.5, 0.3], rng


def votes(method, family):
    X, eta, rng = table()
    y = {
        "gaussian": eta + rng.normal(size=80),
        "binomial": eta + rng.logistic(size=80) > 0,
        "poisson": rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, 80)),
        "cox": rng.exponential(np.exp(-eta)),
    }[family]
    selector = getattr(fewterms, f"{method}Selector")(family=family, n_estimators=10)
    return selector.set_params(random_state=3).fit(X, y).feature_importances_.round(9).tolist()


def formula():
    X, eta, _ = table()
    model = fewterms.GPSRMRegressor(population_size=80, generations=5, random_state=3)
    return model.fit(X, eta).formula_


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", METHODS)
def test_an_ensemble_casts_the_same_votes(method, family):
    assert votes(method, family) == json.loads(KEPT.read_bytes())[f"{method} {family}"]


def test_gpsrm_breeds_the_same_formula():
    assert formula() == json.loads(KEPT.read_bytes())["GPSRM"]
