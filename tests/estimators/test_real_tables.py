"""What ordinary tables do to a search: weak effects, wild rows, relative errors and repeats."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import pearsonr

from fewterms import FormulaRegressor, SymbolicRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, row_groups=None, **settings):
    X = X if np.ndim(X) == 2 else pd.DataFrame({"x": X})
    settings = {"generations": 20, "random_state": 0} | settings
    return SymbolicRegressor(**settings).fit(X, y, row_groups=row_groups)


def says(model, words):
    return any(words in note for note in model.notes_)


def test_many_weak_effects_give_a_shrunken_sum_and_an_average_that_predict(rng):
    X = rng.normal(size=(2060, 8))
    truth = X @ np.full(8, 0.4)
    y = truth + rng.normal(size=2060)
    model = fit(X[:60], y[:60])
    assert len(model.expression_.variables) >= 6
    assert says(model, "shrunken")
    assert model.candidates_["shrunken"][0]
    for predictions in model.predict(X[60:]), model.predict_average(X[60:]):
        assert np.std(predictions - truth[60:]) < 0.6 * truth.std()
    np.testing.assert_array_equal(model.predict(X), model.expression_.evaluate(X))


def test_an_established_law_keeps_its_most_likely_constants(rng):
    x = rng.uniform(1, 9, 40)
    y = 2.37 * x**2 + rng.normal(0, 2, 40)
    model = fit(x, y)
    assert model.expression_.constants == {"c0": pytest.approx(x**2 @ y / np.sum(x**4))}
    assert (model.family_, model.notes_, model.outliers_.any()) == ("gaussian", (), False)


def test_relative_errors_give_a_power_law_with_a_positive_band(rng):
    x = np.exp(rng.uniform(-4, 8, 60))
    y = 8.3 * x**0.61 * np.exp(rng.normal(0, 0.6, 60))
    model = fit(x, y)
    slope, intercept = np.polyfit(np.log(x), np.log(y), 1)
    assert model.family_ == "lognormal"
    assert says(model, "gives the median")
    assert model.constants_["value"].tolist() == pytest.approx([np.exp(intercept), slope], 1e-4)
    assert (model.predict_interval(pd.DataFrame({"x": x}))[0] > 0).all()


def test_an_overflow_code_is_named_by_its_index_and_bends_no_constant(rng):
    X = pd.DataFrame(rng.uniform(1, 9, (40, 2)), columns=["x", "z"], index=range(100, 140))
    y = (2 * X["x"] + 3 * X["z"] + rng.normal(0, 0.1, 40)).to_numpy(copy=True)
    y[17] = 9.9e37
    model = fit(X, y)
    assert model.family_ == "student"
    assert np.flatnonzero(model.outliers_).tolist() == [17]
    assert says(model, "Row 117 is far from the formula")
    np.testing.assert_allclose(model.predict(X), 2 * X["x"] + 3 * X["z"], atol=0.15)


def test_a_run_of_wild_rows_gets_no_bump(rng):
    x = np.arange(1.0, 31)
    y = 4 + 1.3 * x + rng.normal(0, 0.7, 30)
    y[18:23] += rng.uniform(100, 200, 5)
    model = fit(x, y)
    assert np.flatnonzero(model.outliers_).tolist() == [18, 19, 20, 21, 22]
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": x})), 4 + 1.3 * x, atol=1.5)


@pytest.mark.parametrize(("copies", "scatter"), [(2, 0), (5, 0), (3, 0.05)])
def test_repeated_noise_is_still_noise(copies, scatter):
    """Only where the distinct rows would pass an ordinary test by chance may it be a finding."""
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(2, 16)).repeat(copies, axis=1)
        if fit(x, y + rng.normal(0, scatter, len(y))).found_:
            assert pearsonr(x[::copies], y[::copies]).pvalue < 0.05


def test_two_drifting_series_get_a_note():
    x, y = np.random.default_rng(3).normal(0.3, 1, (2, 80)).cumsum(axis=1)
    assert says(fit(x, y), "run in row order")


@pytest.mark.parametrize("seed", range(3))
def test_a_sine_on_even_rows_has_its_lowest_frequency(seed):
    x = np.arange(40.0)
    y = np.sin(x) + np.random.default_rng(seed).normal(0, 0.05, 40)
    between = pd.DataFrame({"x": x + 0.5})
    model = fit(x, y, random_state=seed)
    np.testing.assert_allclose(model.predict(between), np.sin(x + 0.5), atol=0.1)


def test_an_indicator_only_adds_or_multiplies(rng):
    X = pd.DataFrame({"x": rng.uniform(1, 5, 50), "g": rng.integers(2, size=50).astype(float)})
    model = fit(X, 6 * (1 - X["g"]) + rng.normal(0, 0.05, 50))
    halfway = X.assign(g=0.5)
    np.testing.assert_allclose(model.predict(halfway), 3, atol=0.1)


def test_a_guess_that_ties_is_the_winner(rng):
    x = rng.uniform(1, 9, 30)
    model = fit(x, 3 * x + rng.normal(0, 1, 30), guesses=["a*x/(1 + b*x)"])
    assert model.candidates_["guess"][0] == "a*x/(1 + b*x)"


def test_a_line_through_one_far_row_names_it(rng):
    X, y = np.r_[rng.normal(size=20), 30][:, None], np.r_[rng.normal(size=20), 60]
    assert says(FormulaRegressor("a + b*x0").fit(X, y), "rests on row 20")
    assert not says(FormulaRegressor("a + b*x0").fit(X, y + 3 * X[:, 0]), "rests on row")


def test_lack_of_fit_is_the_analysis_of_variance(rng):
    x = np.repeat(np.arange(8.0), 3)
    y = x + 0.04 * x**2 + rng.normal(0, 0.12, 24)
    line = sm.OLS(y, sm.add_constant(x)).fit()
    ratio, _, _ = sm.OLS(y, np.eye(8).repeat(3, axis=0)).fit().compare_f_test(line)
    assert says(FormulaRegressor("a + b*x0").fit(x[:, None], y), f"by {ratio**0.5:.1f} times")
    assert not says(FormulaRegressor("a + b*x0 + c*x0**2").fit(x[:, None], y), "Lack of fit")


@pytest.mark.parametrize(
    "model",
    [
        FormulaRegressor("a + b*x0 + c*x1"),
        SymbolicRegressor(guesses=["a + b*x0 + c*x1"], generations=3, family="gaussian"),
    ],
)
def test_row_groups_give_the_errors_of_a_random_intercept(rng, model):
    groups = np.repeat(np.arange(30), 6)
    X = np.column_stack([rng.normal(size=30)[groups], np.tile(np.arange(6.0), 30)])
    y = 3 * X[:, 0] + X[:, 1] + 2 * rng.normal(size=30)[groups] + rng.normal(size=180)
    mixed = sm.MixedLM(y, sm.add_constant(X), groups).fit()
    model.set_params(random_state=0).fit(X, y, row_groups=groups)
    constants = model.guess_constants_["a + b*x0 + c*x1"].loc[["a", "b", "c"]]
    np.testing.assert_allclose(constants["standard_error"], mixed.bse_fe, rtol=0.1)
    np.testing.assert_allclose(constants["upper"] - constants["value"], 1.7 * mixed.bse_fe, 0.1)


def test_a_shrunken_sum_stays_finite_where_a_skewed_column_reaches_zero(rng):
    X = pd.DataFrame(rng.lognormal(0, 1.2, (60, 4)), columns=list("abcd"))
    model = fit(X, np.log(X) @ [1, 0.8, -0.6, 0.5] + rng.normal(0, 1, 60), family="gaussian")
    sums = model.candidates_.query("origin == 'average'")
    assert sums["formula"].str.contains("log").any()
    assert all(np.isfinite(each.evaluate(0 * X[:1])).all() for each in sums["expression"])
