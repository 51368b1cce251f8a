import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fewterms import FormulaRegressor, SymbolicRegressor


def fit(formula, law, x, noise=0.05, **others):
    X = pd.DataFrame({"x": x, **others})
    y = law(**X) + np.random.default_rng(0).normal(0, noise, len(X))
    return FormulaRegressor(formula, random_state=0).fit(X, y)


def test_a_half_life_has_the_image_of_its_constants_interval():
    model = fit("a*exp(-k*x)", lambda x: np.exp(-x / 2), np.linspace(0, 4, 10))
    k, half = model.constants_.loc["k"], model.derive("log(2)/k")
    assert [half.value, half.lower, half.upper] == pytest.approx(
        np.log(2) / k[["value", "upper", "lower"]].to_numpy()
    )
    assert half.standard_error == pytest.approx(half.value * k["standard_error"] / k["value"])


def test_a_half_life_is_open_ended_if_there_may_be_no_decay():
    model = fit("a*exp(-k*x)", lambda x: np.exp(-x / 200), np.linspace(0, 4, 10))
    k, half = model.constants_.loc["k"], model.derive("log(2)/k")
    assert k["lower"] < 0 < k["value"]
    assert (half.lower, half.upper) == (pytest.approx(np.log(2) / k["upper"]), np.inf)


def test_a_sum_of_constants_uses_their_covariance():
    model = fit("a + b*x", lambda x: x - 5, np.linspace(3, 8, 12))
    error = np.sqrt(np.array([1, 5]) @ model.covariance_.to_numpy() @ [1, 5])
    found = model.derive("a + 5*b", level=0.95)
    assert found.standard_error == pytest.approx(error)
    assert found.upper - found.value == pytest.approx(stats.t.ppf(0.975, 10) * error)


def test_inverting_a_line_gives_fiellers_interval():
    x = np.linspace(0, 10, 12)
    model = fit("a + b*x", lambda x: 9 - 0.5 * x, x, noise=0.3)
    (a, b), signal = model.constants_["value"], 5.0
    band, spread = (stats.t.ppf(0.95, 10) * model.noise_) ** 2, np.sum((x - 5) ** 2)
    u = np.polynomial.Polynomial([0, 1])
    ends = ((signal - a - b * u) ** 2 - band * (1 + 1 / 12 + (u - 5) ** 2 / spread)).roots()
    found = model.invert(pd.Series([signal], ["well A"]))
    assert list(found.loc["well A"]) == pytest.approx([(signal - a) / b, *ends])
    assert np.ptp(model.invert(signal, sigma=0.01).to_numpy()) < np.ptp(ends) / 2


def test_a_dose_curve_is_inverted_over_decades_and_its_ends_may_be_open():
    x = np.repeat([0, *np.geomspace(1e-9, 1e-4, 8)], 2)
    model = fit("logistic4", lambda x: 2 * x**1.2 / (x**1.2 + 1e-7**1.2), x, noise=0.02)
    doses = np.array([1e-10, 3e-8, 5e-7, 9e-5])
    found = model.invert(model.predict(pd.DataFrame({"x": doses})))
    np.testing.assert_allclose(found["value"], doses, rtol=1e-6)
    assert (found["lower"][0], found["upper"][3]) == (0, np.inf)
    assert found["upper"][1] < 1.3 * found["lower"][1]


def test_a_signal_outside_the_curve_gets_no_number():
    model = fit("michaelis_menten", lambda x: 2 * x / (1 + x), np.linspace(0, 9, 12))
    with pytest.warns(RuntimeWarning, match="In row 1, the signal is outside the curve's range"):
        found = model.invert([1.0, 2.5, -1.0])
    assert found.isna().to_numpy().tolist() == [[False] * 3, [True] * 3, [True] * 3]


def test_a_curve_that_turns_is_inverted_on_one_side_only():
    model = fit("quadratic", lambda x: (x - 4) ** 2, np.linspace(0, 9, 12), noise=1e-3)
    with pytest.raises(ValueError, match=r"not monotone: it turns near x = (4|3\.99)"):
        model.invert([4.0])
    assert model.invert(4, within=(4.1, 9))["value"][0] == pytest.approx(6, abs=0.01)


def test_the_other_columns_are_given():
    x, plate = np.tile(np.arange(1.0, 7), 2), np.repeat(["p", "q"], 6)
    model = fit(
        "b[plate]*x*T",
        lambda x, T, plate: (1 + (plate == "q")) * x * T,
        x,
        1e-4,
        T=x[::-1],
        plate=plate,
    )
    found = model.invert([8, 8], X={"T": 2, "plate": ["p", "q"]})
    assert list(found["value"]) == pytest.approx([4, 2], abs=1e-3)
    with pytest.raises(ValueError, match="Name the one to solve for"):
        model.invert([8])
    with pytest.raises(ValueError, match="X must give plate"):
        model.invert([8], X={"T": 2})


def test_a_found_formula_answers_too():
    x = np.linspace(1, 9, 30)
    y = 2.73 * x + np.random.default_rng(0).normal(0, 0.1, 30)
    model = SymbolicRegressor(generations=3, random_state=0).fit(x[:, None], y)
    assert model.derive("1/c0").lower < 1 / 2.73 < model.derive("1/c0").upper
    assert model.invert([10.92])["lower"][0] < 4 < model.invert([10.92])["upper"][0]
    assert model.covariance_["c0"]["c0"] == pytest.approx(model.derive("c0").standard_error ** 2)
    with pytest.raises(ValueError, match=r"'k' is none of the formula's constants\. They are c0"):
        model.derive("1/k")
    with pytest.raises(ValueError, match="undefined at the fitted constants"):
        model.derive("log(-c0)")
