import json

import numpy as np
import pandas as pd
import pytest

from fewterms import Expression, FormulaRegressor, report
from fewterms._estimators.base import FormulaEstimator
from fewterms._model.held_out import HeldOut, score
from fewterms._model.likelihoods import Gaussian
from fewterms._validation.folds import cross_validate, split
from fewterms._validation.procedure import Fitted, Sample


class BestLine(FormulaEstimator):
    """A search small enough to check by hand: a line in the column that correlates best."""

    family_ = notes_ = _formula = None

    def fit(self, X, y):
        name = X.corrwith(pd.Series(y, X.index)).abs().idxmax()
        slope, intercept = np.polyfit(X[name], y, 1)
        self.expression_ = Expression.parse(f"{slope} * {name} + {intercept}", list(X))
        self._formula, self.stopped_ = self.expression_, None
        return self

    def _values(self, X):
        return self._formula.evaluate(X)[None]


def noise(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def validate(sample):
    return cross_validate(BestLine(), sample, folds=5, seed=0, likelihood=Gaussian())


def test_the_errors_are_those_of_a_plain_loop():
    X = noise(40, 3)
    y = (2 * X.x1 + noise(40, 1, seed=1).x0).to_numpy()
    misses, mean_misses = [], []
    for test in split(Sample(X, y), 5, 0, binary=False):
        train = np.setdiff1d(np.arange(40), test)
        misses += list(np.polyval(np.polyfit(X.x1[train], y[train], 1), X.x1[test]) - y[test])
        mean_misses += list(y[train].mean() - y[test])
    result = validate(Sample(X, y))
    assert result.error == pytest.approx(np.sqrt(np.mean(np.square(misses))))
    assert result.mean_error == pytest.approx(np.sqrt(np.mean(np.square(mean_misses))))
    assert result.linear_error == pytest.approx(result.error, rel=0.15)
    assert result.beats_mean and result.rows == 40


def test_the_best_of_many_idle_columns_claims_no_skill():
    X, y = noise(30, 300), noise(30, 1, seed=1).x0.to_numpy()
    assert np.std(BestLine().fit(X, y).expression_.evaluate(X) - y) < 0.9 * y.std()
    result = validate(Sample(X, y))
    assert not result.beats_mean
    assert "no better than predicting the mean" in result.verdict


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_figures_follow_the_scale_of_the_target(scale):
    sample = Sample(noise(4, 1), np.array([1.0, 2, 3, 4]) * scale)
    fold = HeldOut(np.arange(4), sample.y + scale, sample.y, np.full(4, 2.5 * scale))
    assert score(sample.scored, [fold], Gaussian()).error == pytest.approx(scale, rel=1e-9, abs=0)


def test_a_row_without_a_value_is_scored_as_the_mean_and_counted():
    sample = Sample(noise(2, 1), np.array([0.0, 4.0]))
    fold = HeldOut(np.arange(2), np.array([0, np.nan]), np.zeros(2), np.full(2, 2.0))
    result = score(sample.scored, [fold], Gaussian())
    assert (result.undefined, result.error) == (1, pytest.approx(np.sqrt(2)))


@pytest.mark.parametrize("binary", [False, True])
def test_folds_cover_each_row_once_and_keep_groups_whole(binary):
    groups = np.arange(60) % 12
    y = (np.arange(60) % 5 < 2).astype(float)
    tests = split(Sample(noise(60, 1), y, groups=groups), 5, 0, binary=binary)
    assert sorted(np.concatenate(tests)) == list(range(60))
    assert sum(len(set(groups[test])) for test in tests) == 12


def test_too_few_groups_are_named_as_the_cause():
    X, y = noise(12, 1), np.arange(12.0)
    with pytest.raises(ValueError, match="at least 3 groups, and has 1"):
        Fitted.of(BestLine(), Sample(X, y, groups=np.zeros(12, int)))
    with pytest.raises(ValueError, match="fewer than 3 groups to fit on"):
        validate(Sample(X, y, groups=np.arange(12) % 3))


def test_stability_is_that_of_a_plain_loop():
    X = noise(40, 6)
    y = (0.3 * X.x1 + noise(40, 1, seed=1).x0).to_numpy()
    tests = split(Sample(X, y), 5, 0, binary=False)
    models = [BestLine().fit(X.drop(index=test), np.delete(y, test)) for test in tests]
    values = np.array([model._values(X)[0] for model in models])
    result = validate(Sample(X, y))
    assert result.column_counts["x1"] == sum("x1" in str(model.expression_) for model in models)
    assert result.prediction_spread == pytest.approx(
        np.sqrt(values.var(axis=0, ddof=1).mean()) / values.mean(axis=0).std()
    )


def test_a_hazards_free_factor_is_not_taken_for_instability():
    X = noise(300, 1) + 30
    times = np.random.default_rng(1).exponential(np.exp(30 - X.x0))
    model = FormulaRegressor("exp(b*x0)", family="cox").fit(X, times)
    assert json.loads(report(model, X, times).to_json())["validation"]["prediction_spread"] < 0.1
