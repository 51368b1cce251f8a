import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import curve_fit

from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor

# The example of DIN 32645.
X = pd.DataFrame({"x": np.arange(1, 11) / 20})
Y = np.array([3060, 3522, 3707, 4280, 5058, 5510, 5703, 6205, 7156, 7178])


def line(**settings):
    return FormulaRegressor("line", family="gaussian", **settings)


def test_the_limits_of_din_32645():
    assert line().fit(X, Y).detection_limits(0.01) == pytest.approx([0.0698, 0.14, 0.212], rel=4e-3)


def test_statistics_and_the_confidence_band_are_those_of_least_squares():
    model, oracle = line().fit(X, Y), sm.OLS(Y, sm.add_constant(X)).fit()
    aicc = 10 * np.log(oracle.ssr / 10) + 6 + 24 / 6
    expected = {"r_squared": oracle.rsquared, "sum_of_squares": oracle.ssr, "aicc": aicc}
    assert model.statistics_ == pytest.approx(expected | {"degrees_of_freedom": 8})
    band = model.predict_interval(X, kind="confidence")
    np.testing.assert_allclose(np.transpose(band), oracle.get_prediction().conf_int(alpha=0.1))


def test_only_a_nested_rival_gives_a_p_value():
    model = FormulaRegressor(["line", "quadratic", "a*x^b + c*sin(9*x) + d"], family="gaussian")
    p_values = model.fit(X, Y).candidates_.set_index("guess")["p_value"]
    oracle = sm.OLS(Y, sm.add_constant(X.assign(square=X.x**2))).fit()
    assert p_values["quadratic"] == pytest.approx(oracle.pvalues["square"])
    assert np.isnan(p_values["line"])


def test_replicates_and_dilutions_give_a_row_for_each_sample():
    model = line().fit(X, Y)
    found = model.invert([5000, 5100, 5200, 5100], samples=list("aaab"), dilution=[10, 10, 10, 1])
    [single] = model.invert([5100]).itertuples()
    assert list(found["value"]) == pytest.approx([10 * single.value, single.value])
    assert list(found["n"]) == [3, 1] and found["cv"]["a"] == pytest.approx(
        100 / (5100 - 2480.87), 1e-4
    )
    ratio = (found["upper"] - found["lower"])["a"] / 10 / (single.upper - single.lower)
    assert ratio == pytest.approx(np.sqrt((1 / 3 + 0.1) / 1.1), rel=0.01)
    with pytest.raises(ValueError, match="dilution must be above zero"):
        model.invert([5000], dilution=0)


@pytest.mark.parametrize(("rule", "variances"), [("1/y", Y), ("1/y^2", Y**2), ("1/x^2", X.x**2)])
def test_weighting(rule, variances):
    best, covariance = curve_fit(lambda x, a, b: a + b * x, X.x, Y, sigma=np.sqrt(variances))
    model = line(weighting=rule).fit(X, Y)
    np.testing.assert_allclose(model.constants_["value"], best, rtol=1e-6)
    np.testing.assert_allclose(model.covariance_, covariance, rtol=1e-4)


def test_a_weighting_that_meets_a_zero_is_refused():
    with pytest.raises(ValueError, match="would divide by 0 in row 0"):
        line(weighting="1/x").fit(X - 0.05, Y)


def test_errors_in_x_give_demings_line():
    rng = np.random.default_rng(0)
    x, y = rng.normal(np.tile(np.linspace(0, 8, 40), (2, 1)), 0.8)
    model = line().fit(pd.DataFrame({"x": x}), y, sigma=0.8, sigma_x={"x": 0.8})
    axis = np.linalg.eigh(np.cov(x, y))[1][:, 1]
    assert model.derive("slope").value == pytest.approx(axis[1] / axis[0], rel=1e-6)


def test_successes_out_of_trials():
    doses, dead = pd.DataFrame({"x": np.arange(6.0)}), np.array([1, 4, 9, 13, 18, 20])
    oracle = sm.GLM(np.c_[dead, 20 - dead], sm.add_constant(doses), sm.families.Binomial()).fit()
    own = FormulaRegressor("1/(1 + exp(-(a + b*x)))").fit(doses, dead, trials=20)
    np.testing.assert_allclose(
        own.constants_[["value", "standard_error"]].T, [oracle.params, oracle.bse], 1e-4
    )
    brief = {"generations": 3, "random_state": 0}
    chances = SymbolicRegressor(**brief).fit(doses, dead, trials=20).predict(doses)
    np.testing.assert_allclose(chances, oracle.fittedvalues, atol=0.06)
    for model in (SymbolicClassifier(**brief), EnsembleSelector()):
        chances = model.fit(doses, dead, trials=20).predict_proba(doses)[:, 1]
        np.testing.assert_allclose(chances, oracle.fittedvalues, atol=0.06)
    with pytest.raises(ValueError, match="Row 5 has 20 successes, but trials is 19"):
        own.fit(doses, dead, trials=19)


def test_any_level_may_be_named():
    table = pd.DataFrame({"kind": list("AABBCC")})
    model = FormulaRegressor("a*`kind=A` + b*`kind=B` + c*`kind=C`").fit(table, [1, 2, 4, 5, 8, 9])
    assert list(model.constants_["value"]) == pytest.approx([1.5, 4.5, 8.5])


def test_a_rising_logistic5_starts_at_its_initial():
    x = np.geomspace(0.1, 300, 16)
    y = 10 - 9 / (1 + (x / 5) ** 1.5) ** 0.6 + stats.norm.rvs(0, 0.05, 16, random_state=0)
    model = FormulaRegressor("logistic5", random_state=0).fit(pd.DataFrame({"x": x}), y)
    assert model.derive("initial").value == pytest.approx(1, abs=0.2)
