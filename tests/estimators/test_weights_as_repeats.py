"""A weight is a repeat count, also where randomness excuses an estimator from scikit-learn's check.

The weights are large and uneven, so that ignoring, rescaling or resampling them whole all show.
"""

import numpy as np
import pytest

import fewterms
from fewterms import SymbolicClassifier, SymbolicRegressor
from tests.selection.tables import simulate

SELECTORS = [name for name in fewterms.__all__ if name.endswith("Selector")]
SEEDS = range(6)


def both_ways(measure, X, y, counts):
    """`[seed, figure]`, with weights and with shuffled repeats."""
    rows = np.random.default_rng(0).permutation(np.arange(len(y)).repeat(counts))
    weighted = [measure(seed, X, y, counts) for seed in SEEDS]
    repeated = [measure(seed + len(SEEDS), X[rows], y[rows], None) for seed in SEEDS]
    return np.array(weighted), np.array(repeated)


def assert_alike(first, second, tolerance):
    error = np.sqrt((first.var(axis=0, ddof=1) + second.var(axis=0, ddof=1)) / len(SEEDS))
    np.testing.assert_array_less(np.abs((first - second).mean(axis=0)), 4 * error + tolerance)


@pytest.mark.parametrize("name", SELECTORS)
def test_a_selector_gives_the_same_importances(name):
    def importances(seed, X, y, weights):
        selector = getattr(fewterms, name)(n_estimators=10, random_state=seed)
        return selector.fit(X, y, weights).feature_importances_

    X, y = simulate(rows=30, columns=5, effects=(0.5, 0, -0.3))
    counts = np.random.default_rng(1).choice([1, 2, 20], 30)
    assert_alike(*both_ways(importances, X, y, counts), tolerance=0.05)


def test_the_symbolic_regressor_gives_the_same_curve_and_band():
    def curve_and_width(seed, X, y, weights):
        model = SymbolicRegressor(population_size=60, generations=2, max_size=5, random_state=seed)
        lower, upper = model.fit(X, y, weights).predict_interval(grid)
        return np.r_[model.predict(grid), upper - lower]

    rng, grid = np.random.default_rng(0), np.array([[1.5], [2.0], [2.5]])
    X, counts = rng.uniform(1, 3, (40, 1)), rng.choice([1, 4], 40)
    y = 2 * X[:, 0] + (counts == 1) + rng.normal(0, 0.3, 40)
    assert_alike(*both_ways(curve_and_width, X, y, counts), tolerance=0.05)


def test_the_symbolic_classifier_gives_the_same_risks_and_intervals():
    def risks_and_width(seed, X, y, weights):
        model = SymbolicClassifier(population_size=60, generations=2, random_state=seed)
        lower, upper = model.fit(X, y, weights).predict_interval(grid)
        return np.r_[model.predict_proba(grid)[:, 1], upper - lower]

    rng, grid = np.random.default_rng(0), np.array([[-1.0], [0.0], [1.0]])
    X, counts = rng.uniform(-2, 2, (80, 1)), rng.choice([1, 4], 80)
    y = rng.logistic(2 * X[:, 0] + 2 * (counts == 1)) > 0
    assert_alike(*both_ways(risks_and_width, X, y, counts), tolerance=0.03)
