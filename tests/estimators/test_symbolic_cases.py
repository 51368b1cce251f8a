"""Small inputs that trouble formula searches, each with its right result."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit, least_squares

from fewterms import Expression, SymbolicRegressor
from fewterms._posterior.assessment import CRITERIA


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(x, y, sigma=None, **parameters):
    X = x if isinstance(x, pd.DataFrame) else pd.DataFrame({"x": x})
    parameters = {"generations": 30, "random_state": 0} | parameters
    return SymbolicRegressor(**parameters).fit(X, y, sigma=sigma)


def at(x):
    return pd.DataFrame({"x": np.asarray(x, dtype=float)})


def test_names_of_maths_and_python_are_plain_columns(rng):
    names = ["E", "I", "N", "S", "gamma", "lambda", "exec"]
    X = pd.DataFrame(rng.uniform(1, 3, (50, 7)), columns=names)
    model = fit(X, 2 * X["E"] * X["N"] + X["lambda"])
    assert model.formula_ == "2*E*N + `lambda`"
    namespace = {}
    exec(model.expression_.export("python"), namespace)
    np.testing.assert_allclose(namespace["predict"](X.to_numpy()), model.predict(X), rtol=1e-9)


def test_reordered_columns_are_refused(rng):
    names = ["flow rate", "flow_rate", "T (°C)", "2nd"]
    X = pd.DataFrame(rng.uniform(1, 3, (30, 4)), columns=names)
    model = fit(X, X["flow rate"] / X["T (°C)"])
    assert model.expression_.variables == ("flow rate", "T (°C)")
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[names[::-1]])


@pytest.mark.parametrize(
    ("low", "high", "law"),
    [
        (1e-4, 9e-4, "1/x"),
        (1e-4, 9e-4, "log(x)"),
        (-2, 2, "exp(-x**2)"),
        (-2, 2, "log(x + 3)"),
        (-6, 6, "x**2"),
        (-6, 6, "x**3"),
        (0.4, 30, "x**1.5"),
        (0.1, 10, "12.5*x/(x + 1.8)"),
        (290, 296, "3*x"),
    ],
)
def test_a_law_without_noise_comes_back_exact(rng, low, high, law):
    x = rng.uniform(low, high, 40)
    assert fit(x, Expression.parse(law).evaluate({"x": x})).formula_ == law


@pytest.mark.parametrize("rows", [3, 4, 5])
def test_an_exact_line_needs_only_a_few_rows(rows):
    x = np.arange(1.0, rows + 1)
    assert fit(x, 2 * x).formula_ == "2*x"


def test_every_listed_error_is_that_of_its_printed_formula(rng):
    x = rng.uniform(0, 100, 50)
    y = x**2 + rng.normal(0, 1, 50)
    model = fit(x, y)
    for index, row in model.candidates_.iterrows():
        printed = Expression.parse(row["formula"], variables=["x"])
        predicted = model.choose(index).predict(at(x))
        np.testing.assert_array_equal(printed.evaluate({"x": x}), predicted)
        assert row["error"] == pytest.approx(np.sqrt(np.mean((y - predicted) ** 2)), rel=1e-9)
        assert row["size"] == printed.size
        assert model.candidates_["chosen"].tolist().index(True) == index


def test_huge_and_tiny_units(rng):
    x = rng.uniform(1, 5, 40) * 1e20
    model = fit(x, 3e-45 * x**2 * (1 + rng.normal(0, 0.01, 40)))
    assert model.formula_.endswith("e-45*x**2")
    assert model.short_expression_.constants["c0"] == pytest.approx(3e-45, rel=0.01, abs=0)


def test_timestamps(rng):
    seconds = np.arange(40.0)
    assert fit(1.7e9 + seconds, 2 * seconds).predict(at([1.7e9 + 41])) == pytest.approx(82)
    model = fit(1.7e9 + seconds, 5 * np.exp(-seconds / 9) + rng.normal(0, 0.02, 40))
    assert "(x - 1700000000)" in str(model.short_expression_)
    assert model.noise_ < 0.03


@pytest.mark.parametrize("noise", [0, 1e-4, 0.05])
def test_the_short_form_stays_well_inside_the_noise(rng, noise):
    x = rng.uniform(1, 9, 40)
    y = x / (1.004 * x - 0.997) + rng.normal(0, noise, 40)
    model = fit(x, y)
    slip = np.abs(model.short_expression_.evaluate({"x": x}) - model.predict(at(x))).max()
    assert slip <= 0.1 * model.noise_ + 1e-7
    assert len(str(model.short_expression_)) < len(model.formula_)


@pytest.mark.parametrize("spread", [0, 1])
def test_nothing_to_find_gives_the_mean(rng, spread):
    X, y = rng.normal(size=(30, 5)), 7 + spread * rng.normal(size=30)
    model = SymbolicRegressor(random_state=0).fit(X, y)
    assert not model.found_
    assert model.predict(X) == pytest.approx(np.full(30, y.mean()))
    assert float(model.expression_.export("text")) == pytest.approx(y.mean())
    assert not model.feature_importances_.any()


def test_constants_are_converged(rng):
    x = rng.uniform(1, 9, 40)
    y = 2.3 * x**1.37 + rng.normal(0, 0.3, 40)
    model = fit(x, y)
    assert model.expression_.size == 5
    start = model.constants_["value"].to_numpy()
    refit = least_squares(lambda c: c[0] * x ** c[1] - y, start, xtol=1e-15, ftol=1e-15)
    assert np.sum((model.predict(at(x)) - y) ** 2) < 2 * refit.cost * (1 + 1e-6)


def test_no_spurious_term():
    sizes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.uniform(1, 5, (30, 2)), columns=["a", "b"])
        sizes.append(fit(X, 7 * X["a"] / X["b"] + rng.normal(0, 0.1, 30)).expression_.size)
    assert sizes.count(5) >= 4


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_winner_has_the_best_score_and_the_baselines_compete(rng, criterion):
    x = rng.uniform(0, 3, 30)
    model = fit(x, np.exp(x) + rng.normal(0, 0.5, 30), criterion=criterion, generations=10)
    candidates = model.candidates_
    assert candidates["score"].round(6).is_monotonic_increasing
    assert candidates.loc[0, ["chosen", "tied"]].all()
    assert {"constant", "linear", "search"} <= set(candidates["origin"])
    assert not candidates["tied"][candidates["origin"] == "constant"].any()
    assert (candidates["bound"] >= candidates["error"]).all()
    assert model.noise_ < 0.8


def test_the_size_limit_counts_the_printed_formula(rng):
    X = pd.DataFrame(rng.uniform(1, 3, (40, 4)), columns=list("abcd"))
    model = fit(X, X.eval("a*b + c/d + a**2"), max_size=7)
    assert model.found_
    assert max(Expression.parse(text).size for text in model.candidates_["formula"]) <= 7


def test_only_the_allowed_operators_appear(rng):
    x = rng.uniform(1, 9, 40)
    model = fit(x, np.log(x) / x, operators=["add", "mul"])
    assert model.found_
    assert not set("".join(model.candidates_["formula"])) - set("0123456789.e+-*()x ")
    assert not model.candidates_["formula"].str.contains("**", regex=False).any()


def test_error_bars(rng):
    x = np.geomspace(1, 1e3, 30)
    truth = 5 * x**-0.7
    y = truth + rng.normal(0, 0.05 * truth)
    model = fit(x, y, sigma=0.05 * truth)
    values, covariance = curve_fit(lambda x, a, b: a * x**b, x, y, [5, -0.7], 0.05 * truth, True)
    np.testing.assert_allclose(model.constants_["value"], values, rtol=1e-5)
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(model.constants_["standard_error"], errors, rtol=0.15)
    assert 0.5 < model.reduced_chi_square_ < 1.6
    lower, upper = model.predict_interval(at([1, 1000]))
    np.testing.assert_allclose((upper - lower) / 2, 1.75 * 0.05 * truth[[0, -1]], rtol=0.2)


def test_error_bars_do_not_count_as_rows(rng):
    x, y = rng.normal(size=(2, 20))
    assert not fit(x, y, sigma=np.full(20, 1e-6)).found_


def test_a_pole_never_falls_between_or_near_the_rows():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-3, 3, 20)
        y = 1 / (x - 0.3) + rng.normal(0, 0.3, 20)
        model = fit(x, y, generations=10)
        grid = at(np.linspace(x.min() - 0.1 * np.ptp(x), x.max() + 0.1 * np.ptp(x), 20_001))
        assert np.abs(model.predict(grid)).max() < 10 * np.abs(y).max()
        for index in model.candidates_.index:
            assert np.isfinite(model.choose(index).predict(grid)).all()


def test_outside_the_domain_is_nan_with_a_warning(rng):
    x = rng.uniform(0.1, 9, 40)
    model = fit(x, np.log(x))
    with pytest.warns(RuntimeWarning, match="undefined in 1 row"):
        values = model.predict(at([1, -1]))
    np.testing.assert_array_equal(values, [0, np.nan])


@pytest.mark.parametrize("idle", [20, 400])
def test_no_screen_loses_a_product_or_a_curve(rng, idle):
    X = rng.normal(size=(80, 4 + idle))
    y = 2 * X[:, 1] * X[:, 3] + X[:, 2] ** 2 + X[:, 0] + rng.normal(0, 0.1, 80)
    model = SymbolicRegressor(random_state=0).fit(X, y)
    assert model.expression_.variables == ("x0", "x1", "x2", "x3")
    assert model.noise_ < 0.13
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_text_column(rng):
    X = pd.DataFrame({"x": rng.uniform(1, 5, 60), "site": rng.choice(["a", "b", "c"], 60)})
    y = X["x"] ** 2 + 4 * (X["site"] == "c") + rng.normal(0, 0.1, 60)
    model = fit(X, y)
    assert model.score(X, y) > 0.999
    assert model.feature_importances_.shape == (2,)
    assert model.feature_importances_.all()


def test_a_large_table_is_finished_on_all_rows(rng):
    X = pd.DataFrame(rng.uniform(1, 3, (20_000, 3)), columns=list("abc"))
    y = 1.234 * X["a"] / X["b"] + rng.normal(0, 0.1, 20_000)
    model = fit(X, y, generations=5)
    ratio = X["a"] / X["b"]
    assert model.expression_.constants == {"c0": pytest.approx(ratio @ y / (ratio @ ratio))}
