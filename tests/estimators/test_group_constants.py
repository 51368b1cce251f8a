import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy import exp
from scipy import stats
from scipy.optimize import curve_fit

import fewterms
from fewterms import Expression, FormulaRegressor, SymbolicRegressor

DECAY = "top[Subject]*exp(-k*t)"


def subjects(count, rows=6, spread=2.0, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"t": np.tile(np.linspace(0, 5, rows), count)})
    X["Subject"], tops = np.repeat(np.arange(1, count + 1), rows), rng.normal(10, spread, count)
    return X, tops[X["Subject"] - 1] * exp(-0.4 * X["t"]) + rng.normal(0, noise, len(X)), tops


def fit(formula, X, y, **settings):
    return FormulaRegressor(formula, random_state=0, **settings).fit(X, y)


def test_three_groups_are_not_pooled_and_get_the_extra_sum_of_squares_test():
    X, y, _ = subjects(3, spread=0.5)
    model, t, group = fit(DECAY, X, y), X["t"].to_numpy(), X["Subject"].to_numpy() - 1
    best, covariance = curve_fit(
        lambda t, *c: np.take(c, group) * exp(-c[3] * t), t, y, [9] * 3 + [1]
    )
    own = model.constants_.loc[["top[1]", "top[2]", "top[3]", "k"]]
    np.testing.assert_allclose(own["value"], best, rtol=1e-5)
    np.testing.assert_allclose(own["standard_error"], np.sqrt(covariance.diagonal()), rtol=1e-3)
    apart, together = (np.sum((m.predict(X) - y) ** 2) for m in (model, fit("top*exp(-k*t)", X, y)))
    p_value = stats.f.sf((together - apart) / 2 / (apart / 14), 2, 14)
    assert model.groups_["p_value"]["top"] == pytest.approx(p_value, rel=1e-3)
    assert not model.groups_["pooled"]["top"]


def test_many_groups_agree_with_a_linear_mixed_model():
    X, _, tops = subjects(60, rows=4, spread=1)
    y = tops[X["Subject"] - 1] - X["t"] + np.random.default_rng(1).normal(size=len(X))
    model = fit("a[Subject] + b*t", X, y, pool=True)
    mixed = smf.mixedlm("y ~ t", X.assign(y=y), groups="Subject").fit()
    constants = model.constants_
    np.testing.assert_allclose(constants["value"][["a", "b"]], mixed.fe_params, rtol=1e-4)
    np.testing.assert_allclose(constants["standard_error"][["a", "b"]], mixed.bse_fe, rtol=0.03)
    assert model.groups_["spread"]["a"] == pytest.approx(mixed.cov_re.iloc[0, 0] ** 0.5, rel=0.03)
    np.testing.assert_allclose(model.predict(X), mixed.fittedvalues, atol=0.03)


def test_a_new_group_gets_the_mean_and_a_wider_band():
    X, y, _ = subjects(8)
    model, new = fit(DECAY, X, y), pd.DataFrame({"t": 0.0, "Subject": [1, 99]})
    values = model.constants_["value"]
    with pytest.warns(UserWarning, match="mean of the groups"):
        predicted, (lower, upper) = model.predict(new), model.predict_interval(new)
    assert list(predicted) == [values["top[1]"], values["top"]]
    assert values["top"] == pytest.approx(values.filter(like="[").mean())
    assert (upper - lower)[1] > 3 * model.groups_["spread"]["top"] > 3 * (upper - lower)[0]


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    "labels", [[1, 2, 3, 4, 9], [0.5, 1, 1.5, 2, 9], ["a b", "c'", "=d", "e]", "f"]]
)
def test_the_printed_and_exported_and_saved_formulas_are_the_model(labels, tmp_path):
    X, y, _ = subjects(5)
    X["Subject"] = np.take(labels, X["Subject"] - 1)
    model = fit("top[Subject]*exp(-k[Subject]*t)", X[:24], y[:24])
    expected, space = model.predict(X), {}
    indicators = {
        name: 1.0 * (X["Subject"] == label)
        for name, label in zip(model.expression_.columns[1:], sorted(labels[:4]), strict=True)
    }
    exec(model.expression_.export("python", allow_new_levels=True), space)
    database = sqlite3.connect(":memory:")
    X.to_sql("rows", database)
    query = model.expression_.export("sqlite", allow_new_levels=True)  # Subject 5 is new.
    queried = database.execute(f"SELECT {query} FROM rows")
    fewterms.save(model, tmp_path / "model.json")
    loaded = fewterms.load(tmp_path / "model.json")
    for values in (
        Expression.parse(model.formula_).evaluate(X.assign(**indicators)),
        space["predict"](X),
        np.ravel(queried.fetchall()),
        loaded.predict(X),
    ):
        np.testing.assert_allclose(values, expected, rtol=1e-12)
    pd.testing.assert_frame_equal(loaded.groups_, model.groups_)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


def test_the_test_and_the_comparison_tell_which_constant_differs():
    X, y, _ = subjects(20)
    both = "top[Subject]*exp(-k[Subject]*t)"
    model = fit(["top*exp(-k*t)", both, "top*exp(-k[Subject]*t)", DECAY], X, y)
    assert list(model.candidates_["guess"][:2]) == [DECAY, both]
    p_values = model.choose(1).groups_["p_value"]
    assert p_values["top"] < 1e-10 < 0.05 < p_values["k"]


@pytest.mark.parametrize("count", [3, 12])
def test_groups_whose_peaks_lie_far_apart_are_each_found(count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.tile(np.arange(50.0), count), "run": np.repeat(range(count), 50)})
    centres = rng.uniform(5, 45, count)
    y = 4 * exp(-(((X["x"] - centres[X["run"]]) / 1.5) ** 2) / 2) + rng.normal(0, 0.1, len(X))
    values = fit("gaussian_peak(x, h, c[run], w)", X, y).constants_["value"]
    np.testing.assert_allclose(values.filter(like="c["), centres, atol=0.2)
    assert values["w"] == pytest.approx(1.5, rel=0.05)


def test_the_constant_that_varies_is_not_mistaken_for_its_mirror_image():
    X, _, tops = subjects(6, rows=10)
    y = tops[X["Subject"] - 1] * X["t"] ** 3 / (8 + X["t"] ** 3) + 1
    y += np.random.default_rng(1).normal(0, 0.05, 60)
    values = fit("low + (top[Subject] - low)/(1 + (t/c)^n)", X, y).constants_["value"]
    assert list(values[["low", "c", "n"]]) == pytest.approx([1, 2, -3], rel=0.05)


def test_two_columns_of_groups_in_an_array_and_bounds_for_every_group():
    X, y, tops = subjects(6, rows=12, noise=0.01)
    plate = np.arange(len(X)) % 2
    table = np.column_stack([X, plate])
    model = fit("top[x1]*exp(-k*x0) + b[x2]", table, y + plate)
    np.testing.assert_allclose(model.constants_["value"].filter(like="top["), tops, atol=0.03)
    assert model.derive("b[1] - b[0]").value == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(model.predict(table), y + plate, atol=0.05)
    held = fit(DECAY, X, y, bounds={"top": (None, 10)}).constants_
    assert held["value"].max() == held["upper"].max() == 10


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("top[Subject]*t + top", r"same \[column\] everywhere"),
        ("top[Subjet]*t", "Did you mean 'Subject'"),
        ("top[Subject]*t*Subject", "is no number"),
        ("t[Subject]", "only a constant"),
        ("top[Subject*t", r"expected '\]'"),
        ("top[one]*t", "two or more groups"),
    ],
)
def test_a_misused_group_is_named(formula, message):
    X, y, _ = subjects(4)
    with pytest.raises(ValueError, match=message):
        fit(formula, X.assign(one=1), y)


def test_a_guess_cannot_have_groups():
    X, y, _ = subjects(4)
    with pytest.raises(ValueError, match="constants for each group"):
        SymbolicRegressor(guesses=DECAY).fit(X.astype({"Subject": str}), y)


@pytest.mark.parametrize(("count", "formula"), [(1001, DECAY), (600, "a[Subject] + b[Subject]*t")])
def test_too_many_groups_are_refused(count, formula):
    with pytest.raises(ValueError, match="constants; the limit is 1,000"):
        fit(formula, *subjects(count, rows=2)[:2])
