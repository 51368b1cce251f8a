"""Simulated tables, and statsmodels as the oracle for their fits."""

import numpy as np
import pandas as pd
import statsmodels.api as sm

from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._selection.design import build_design

ORACLES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
FAMILIES = list(ORACLES)


def simulate(family="gaussian", rows=120, columns=6, effects=(1.0, 0, -0.8), seed=0):
    """Neighbouring columns are correlated, and the first ones have these effects."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    X[:, 1:] += 0.5 * X[:, :-1]
    mean = ORACLES[family].fitted(X[:, : len(effects)] @ np.array(effects, dtype=float))
    draw = {
        "gaussian": rng.normal,
        "binomial": lambda p: rng.binomial(1, p),
        "poisson": rng.poisson,
    }
    return X, draw[family](mean).astype(float)


def named(X):
    return pd.DataFrame(X, columns=[f"c{position}" for position in range(X.shape[1])])


def selected(selector):
    return selector.get_feature_names_out().tolist()


def oracle(family, X, y, weights=None):
    columns = np.c_[np.ones(len(y)), X]
    return sm.GLM(y, columns, ORACLES[family], freq_weights=weights).fit(tol=1e-12)


def design_of(family, X, y, weights=None, terms=None, forced=()):
    weights = np.ones(len(y)) if weights is None else weights
    terms = np.arange(X.shape[1]) if terms is None else np.array(terms)
    return build_design(X, y, weights, LIKELIHOODS[family](), terms, forced)
