import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy import exp
from scipy import stats
from scipy.optimize import brentq, curve_fit
from sklearn.utils.estimator_checks import check_estimator

import fewterms
from fewterms import Expression, FormulaRegressor, SymbolicRegressor
from fewterms._expression.own_formulas import CURVES

HILL = "bottom + (top - bottom)/(1 + (x/ec50)^hill)"


def noisy(y, share, seed=0):
    return y + np.random.default_rng(seed).normal(0, share * np.std(y), len(y))


def fit(formula, x, y, seed=0, **settings):
    return FormulaRegressor(formula, random_state=seed, **settings).fit(pd.DataFrame({"x": x}), y)


def saturation():
    x = np.geomspace(0.1, 6, 12)
    return x, noisy(5 * x / (3 + x), 0.15)


def test_constants_and_covariance_are_scipys():
    x, y = saturation()
    model = fit("v*x/(k + x)", x, y, family="gaussian")
    best, covariance = curve_fit(lambda x, v, k: v * x / (k + x), x, y, [5, 3], xtol=1e-13)
    np.testing.assert_allclose(model.constants_["value"], best, rtol=1e-4)
    np.testing.assert_allclose(model.covariance_, covariance, rtol=1e-3)
    assert list(model.covariance_) == ["v", "k"]
    assert model.notes_ == ()


@pytest.mark.parametrize("level", [0.8, 0.9, 0.95, 0.99])
def test_an_interval_ends_where_the_refitted_sum_of_squares_fails_the_f_test(level):
    x, y = saturation()
    model = fit("v*x/(k + x)", x, y, family="gaussian")

    def squares(k):
        return np.linalg.lstsq((x / (k + x))[:, None], y)[1][0]

    k = model.constants_["value"]["k"]
    limit = squares(k) * (1 + stats.f.ppf(level, 1, 10) / 10)
    ends = [brentq(lambda k: squares(k) - limit, k, far) for far in (0.01, 1e3)]
    found = model.derive("k", level)
    assert [found.lower, found.upper] == pytest.approx(ends, rel=0.01)
    assert found.upper - k > 1.2 * (k - found.lower)


@pytest.mark.parametrize("seed", range(3))
def test_two_peaks_far_from_zero_come_in_order(seed):
    x = np.linspace(4855, 4864, 90)
    y = exp(-(((x - 4858.3) / 0.55) ** 2) / 2) + 0.6 * exp(-(((x - 4860.2) / 0.45) ** 2) / 2)
    model = fit("gaussian_peak(x) + gaussian_peak(x)", x, noisy(y, 0.02), seed)
    truth = {"height": 1, "centre": 4858.3, "width": 0.55}
    truth |= {"height2": 0.6, "centre2": 4860.2, "width2": 0.45}
    assert model.expression_.constants == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_of_mirrored_solutions_the_positive_one_is_reported_even_with_a_zero_dose(seed):
    x = np.repeat([0, 1, 2, 4, 8, 15, 30.0], 3)
    y = noisy(0.5 + 7 / (1 + (x / 3) ** 3), 0.03)
    truth = {"bottom": 0.5, "top": 7.5, "ec50": 3, "hill": 3}
    assert fit(HILL, x, y, seed).expression_.constants == pytest.approx(truth, rel=0.1)
    search = SymbolicRegressor(guesses=[HILL], generations=2, random_state=seed)
    guessed = search.fit(pd.DataFrame({"x": x}), y).guess_constants_[HILL]
    pd.testing.assert_frame_equal(guessed, fit(HILL, x, y).constants_, rtol=1e-3)
    assert search.candidates_.query("guess != ''")["score"].item() < np.inf


def test_a_wave_gets_a_positive_period_and_a_phase_near_zero():
    x = np.linspace(100, 130, 80)
    model = fit("sine_wave(x)", x, 2 * np.sin(2 * np.pi * x / 3.7 - 2.5))
    truth = {"amplitude": 2, "period": 3.7, "phase": -2.5}
    assert model.expression_.constants == pytest.approx(truth)


@pytest.mark.parametrize("name", CURVES)
def test_every_named_curve_is_written_out_and_recovers_its_own_values(name):
    constants, body = CURVES[name]
    x, names = np.linspace(0.2, 6, 40), constants.split(", ")
    values = dict(zip(names, [1.3, 0.7, 2.1, 1.7, 0.8], strict=False))
    y = Expression.parse(body, ["x", *names]).evaluate({"x": x, **values})
    model = fit(name, x, y)
    assert set(model.constants_.index) == set(names)
    np.testing.assert_allclose(Expression.parse(model.formula_).evaluate({"x": x}), y, atol=1e-6)


def test_bounds_hold_and_equal_ends_fix_a_constant():
    x, y = saturation()
    held = fit("v*x/(k + x)", x, y, bounds={"k": (None, 1)})
    fixed = fit("v*x/(k + x)", x, y, bounds={"k": (1, 1)})
    v = np.linalg.lstsq((x / (1 + x))[:, None], y)[0][0]
    assert held.expression_.constants == pytest.approx({"v": v, "k": 1})
    assert held.constants_["upper"]["k"] == 1
    assert "The upper bound holds k" in held.notes_[0]
    assert fixed.expression_.constants == pytest.approx({"v": v})


def test_a_guess_takes_bounds_and_functions():
    x, y = saturation()
    settings = {"bounds": {"k": (None, 1)}, "functions": ["sat(s, half) = s/(half + s)"]}
    model = SymbolicRegressor(guesses="v*sat(x, k)", generations=2, random_state=0, **settings)
    constants = model.fit(pd.DataFrame({"x": x}), y).guess_constants_["v*sat(x, k)"]
    assert constants["value"]["k"] == 1


def test_a_start_picks_a_solution_and_a_poor_one_is_noted():
    x = np.linspace(0, 10, 80)
    y = 3 * exp(-4 * (x - 2) ** 2) + 2 * exp(-4 * (x - 7) ** 2)
    assert fit("gaussian_peak", x, y).constants_["value"]["centre"] == pytest.approx(2)
    model = fit("gaussian_peak", x, y, start={"centre": 7.2, "width": 0.5})
    assert model.constants_["value"]["centre"] == pytest.approx(7)
    assert any("starting values" in note for note in model.notes_)


def test_constants_that_cannot_be_separated_are_named_and_their_product_is_known():
    x, y = saturation()
    with pytest.warns(UserWarning, match="cannot separate a and b"):
        model = fit("a*b*x/(k + x)", x, y)
    assert np.isinf(model.constants_.loc["a"].iloc[1:]).all()
    plain = fit("v*x/(k + x)", x, y)
    assert model.derive("a*b")[:2] == pytest.approx(plain.derive("v")[:2], rel=1e-4)
    assert model.derive("k") == pytest.approx(plain.derive("k"), rel=0.01)


def test_a_curve_that_never_levels_off_has_no_upper_limit():
    x = np.linspace(0.1, 1, 15)
    with pytest.warns(UserWarning, match="hardly separate v and k"):
        model = fit("v*x/(k + x)", x, noisy(x / (1 + x / 8), 0.1, seed=3))
    assert np.isinf(model.constants_["upper"]).all()
    assert "The data set no upper limit on v and k." in model.notes_


def test_several_formulas_are_compared_and_extra_constants_are_paid_for():
    x = np.geomspace(0.1, 30, 30)
    formulas = ["line(x)", "hill(x)", "michaelis_menten(x)"]
    model = fit(formulas, x, noisy(5 * x / (3 + x), 0.05))
    assert list(model.candidates_["guess"]) == formulas[::-1]
    assert model.candidates_["error"][1] < model.candidates_["error"][0]
    assert not model.candidates_["tied"][2]
    assert list(model.choose(2).constants_.index) == ["intercept", "slope"]
    assert "does worse" in model.notes_[0]


def test_noise_is_called_noise():
    model = fit("line", np.arange(30.0), np.random.default_rng(0).normal(size=30))
    assert model.notes_[0].startswith("Nothing reliable found")


def test_a_pole_between_the_rows_is_noted():
    x = np.r_[1:4:8j, 6:9:8j]
    assert "blow up" in fit("a/(x - b)", x, noisy(1 / (x - 5), 0.01)).notes_[0]


@pytest.mark.parametrize("family", ["poisson", "binomial", "lognormal"])
def test_other_families_agree_with_statsmodels(family):
    rng, extra = np.random.default_rng(0), {}
    x = rng.uniform(0, 4, 80)
    formula, design = "exp(a + b*x)", sm.add_constant(x)
    if family == "poisson":
        extra = {"exposure": rng.uniform(1, 50, 80)}
        y = rng.poisson(exp(1 - x) * extra["exposure"])
        reference = sm.GLM(y, design, sm.families.Poisson(), **extra).fit()
    elif family == "binomial":
        formula, y = "1/(1 + exp(-(a + b*x)))", 1.0 * (rng.logistic(size=80) < 3 - 2 * x)
        reference = sm.GLM(y, design, sm.families.Binomial()).fit()
    else:
        y = exp(1 - 3 * x + rng.normal(0, 0.3, 80))
        reference = sm.OLS(np.log(y), design).fit()
    model = FormulaRegressor(formula, family=family, random_state=0)
    constants = model.fit(pd.DataFrame({"x": x}), y, **extra).constants_
    np.testing.assert_allclose(constants["value"], reference.params, rtol=1e-5)
    np.testing.assert_allclose(constants["standard_error"], reference.bse, rtol=1e-4)


def test_rows_that_miss_together_count_for_less():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(12), 6)
    X = pd.DataFrame({"x": groups * 1.0})
    y = X["x"] + rng.normal(size=12)[groups] + rng.normal(0, 0.01, 72)
    errors = FormulaRegressor("line").fit(X, y, row_groups=groups).constants_["standard_error"]
    means = sm.OLS(y.groupby(groups).mean(), sm.add_constant(np.arange(12.0))).fit()
    np.testing.assert_allclose(errors, means.bse, rtol=0.02)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("a*x", {"bounds": {"a": (2, 1)}}, "at least 2 and at most 1"),
        ("a*x", {"bounds": {"b": (0, 1)}}, "names 'b', which is no free constant"),
        ("a*x", {"bounds": {"a": 3}}, "two numbers"),
        ("a*x", {"bounds": {"a": (0, 1)}, "start": {"a": 5}}, "outside its bounds"),
        ("a*x", {"start": {"a": "one"}}, "no number"),
        ("a*log(x - b)", {"start": {"b": 3}}, "At start, the formula"),
        ("a*log(x - b)", {"bounds": {"b": (3, 4)}}, "undefined .* within their bounds"),
        ("a*X + b", {}, "uses no column"),
        ("michaelis_mentin(x)", {}, "Did you mean 'michaelis_menten'"),
        ("hill(x, 1)", {}, r"takes \(x, vmax, k_half, n\) or x alone"),
        ("+".join(f"c{k}*x^{k}" for k in range(12)), {}, "needs more than the 12 rows"),
        ([], {}, "formula must be"),
        ("a*x", {"family": "multinomial"}, "family must be"),
    ],
)
def test_what_cannot_be_fitted_is_named(formula, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, *saturation(), **settings)


def test_a_saved_model_gives_the_same_answers(tmp_path):
    model = fit(["v*x/(k + x)", "a*x^b"], *saturation(), bounds={"k": (0, 4)})
    fewterms.save(model, tmp_path / "model.json")
    loaded = fewterms.load(tmp_path / "model.json")
    for row in (0, 1):
        pd.testing.assert_frame_equal(loaded.choose(row).constants_, model.choose(row).constants_)
        pd.testing.assert_frame_equal(loaded.invert([1, 2]), model.invert([1, 2]))
        assert loaded.notes_ == model.notes_


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    check_estimator(FormulaRegressor("a + b*x0"))


def test_a_misspelt_curve_is_not_fitted_as_a_constant():
    X = pd.DataFrame({"x": np.arange(8.0)})
    with pytest.raises(ValueError, match="Did you mean 'michaelis_menten'"):
        FormulaRegressor("michaelis_menton").fit(X, X.x)
    assert len(FormulaRegressor(["c", "line"]).fit(X, X.x).candidates_) == 2


def test_dividing_by_a_zero_dose_is_no_pole_but_one_beside_it_is():
    X = pd.DataFrame({"x": np.repeat([0.0, 1, 2, 4, 8, 16], 2)})
    y = np.random.default_rng(0).normal(5 * X.x**2 / (9 + X.x**2), 0.1)
    assert not fit("top/(1 + (ec50/x)^hill)", X.x, y, family="gaussian").notes_
    assert "blow up" in " ".join(FormulaRegressor("a*x + b/(x - 0.01)").fit(X, y).notes_)


@pytest.mark.filterwarnings("ignore:The data can")
def test_another_solution_that_fits_as_well_is_named():
    """By this noise, a peak with a dip in it fits a little better than the two true peaks."""
    x = np.linspace(4855, 4864, 90)
    peaks = np.exp(-((x - 4858.3) ** 2) / 0.605) + 0.6 * np.exp(-((x - 4860.2) ** 2) / 0.405)
    X, y = pd.DataFrame({"x": x}), np.random.default_rng(5013).normal(peaks, 0.1)
    model = FormulaRegressor("gaussian_peak(x) + gaussian_peak(x)", random_state=0)
    [note] = [note for note in model.fit(X, y).notes_ if "fit about as well" in note]
    assert "centre = 4858.3" in note and "centre2 = 4860.1" in note
    model.set_params(bounds={"height": (0, None), "height2": (0, None)}).fit(X, y)
    assert not model.notes_ and round(model.constants_["value"]["centre2"]) == 4860
