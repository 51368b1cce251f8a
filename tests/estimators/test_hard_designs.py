"""Tables on which a fit or a verdict easily goes wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import curve_fit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from benchmarks.claims.designs import DESIGNS
from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor
from tests.conftest import ROOT

QUICK = {"generations": 15, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(formula, X, y, **settings):
    return FormulaRegressor(formula, random_state=0, **settings).fit(pd.DataFrame(X), y)


@pytest.mark.parametrize(
    ("formula", "law", "name"),
    [
        ("exponential_growth(t)", lambda t: 3 * np.exp(0.2 * t), "k"),
        ("quadratic(t)", lambda t: 0.1 * (t - 8) ** 2, "b2"),
        ("sine_wave(t)", lambda t: 4 * np.sin(0.9 * t), "period"),
        ("logistic_growth(t)", lambda t: 9 / (1 + np.exp(5 - t / 2)), "k"),
    ],
)
@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_a_column_far_from_zero_fits_as_a_centred_one(rng, formula, law, name, origin):
    t = np.arange(20.0)
    y = rng.normal(law(t), 0.1)
    near, far = (fit(formula, {"t": t + shift}, y) for shift in (0, origin))
    np.testing.assert_allclose(
        far.predict(pd.DataFrame({"t": t + origin})),
        near.predict(pd.DataFrame({"t": t})),
        atol=1e-3,
    )
    assert far.derive(name)[:2] == pytest.approx(near.derive(name)[:2], rel=0.01)


def test_an_inactive_compound_has_a_lower_limit_and_no_upper(rng):
    X = pd.DataFrame(
        {"dose": np.tile(np.geomspace(1e-3, 100, 12), 5), "g": np.repeat(list("abcde"), 12)}
    )
    y = rng.normal(
        100 / (1 + X.dose / np.repeat([0.1, 0.3, 1, 2, np.inf], 12)) + 1.5 * (X.g == "e"), 3
    )
    constants = fit("logistic4(dose, final, initial, ec50[g], hill)", X, y).constants_
    assert 300 < constants["lower"]["ec50[e]"] < 1e6 and constants["upper"]["ec50[e]"] == np.inf
    assert constants["lower"]["ec50"] > 0


def test_a_flat_curve_has_no_potency_and_is_not_found(rng):
    model = fit("logistic4(x)", {"x": np.geomspace(1, 1e4, 10).repeat(2)}, rng.normal(100, 4, 20))
    assert not model.found_ and model.notes_[0].startswith("Nothing reliable")
    assert list(model.constants_.loc["ec50", ["lower", "upper"]]) == [0, np.inf]


def test_each_group_has_its_own_estimate_unless_it_is_pooled(rng):
    X = pd.DataFrame({"t": np.tile(np.linspace(0, 5, 8), 6), "g": np.repeat(list("abcdef"), 8)})
    y = rng.normal(10 * np.exp(-rng.uniform(0.3, 0.6, 6).repeat(8) * X.t), 1)
    alone = [
        curve_fit(lambda t, k: 10 * np.exp(-k * t), X.t[:8], rows, [0.5])[0][0]
        for rows in y.reshape(6, 8)
    ]
    apart, pooled = (
        fit("10*exp(-k[g]*t)", X, y, pool=pool).constants_["value"][:6] for pool in ("auto", True)
    )
    np.testing.assert_allclose(apart, alone, rtol=1e-4)
    assert pooled.std() < 0.95 * apart.std()


def test_noise_that_grows_from_a_floor_has_no_outliers(rng):
    x = np.r_[0, np.geomspace(0.05, 20, 29)].repeat(2)
    mean = 100 * x / (2 + x)
    y = rng.normal(mean, np.hypot(0.3, 0.05 * mean))
    model = SymbolicRegressor(**QUICK).fit(x[:, None], y)
    assert model.family_ == "combined" and not model.outliers_.any()


def test_a_response_surface_is_found(rng):
    axis = 2**0.5
    coded = np.r_[
        [[1, 1], [1, -1], [-1, 1], [-1, -1]], axis * np.eye(2), -axis * np.eye(2), np.zeros((5, 2))
    ]
    mean = 80 + coded @ [1, 0.5] - coded**2 @ [1.4, 1]
    model = SymbolicRegressor(**QUICK).fit(X := [85, 175] + 5 * coded, rng.normal(mean, 0.25))
    assert np.abs(model.predict(X) - mean).max() < 0.5


@pytest.mark.parametrize("design", ["mostly zero", "triplicates"])
@pytest.mark.parametrize("model", [SymbolicRegressor(**QUICK), EnsembleSelector(random_state=0)])
def test_spikes_and_replicates_in_noise_are_nothing(rng, design, model):
    table = DESIGNS[design](rng, 0.0)
    assert not model.fit(table.X, table.y).found_
    assert model.notes_[0].startswith("Nothing reliable")


def test_a_forced_column_is_adjusted_for_its_confounders(rng):
    table = DESIGNS["confounded"](rng, 0.0)
    selector = EnsembleSelector(always_include=["x"], random_state=0).fit(table.X, table.y)
    full = sm.OLS(table.y, sm.add_constant(table.X)).fit()
    for model in (selector.model_, selector.averaged_model_):
        assert model.coefficients["coefficient"]["x"] == pytest.approx(
            full.params["x"], abs=full.bse["x"] / 2
        )


def test_a_doubtful_selection_has_an_interval_that_reaches_zero(rng):
    X = pd.DataFrame(np.linalg.qr(rng.normal(size=(100, 11)))[0] * 10).add_prefix("x")
    y = X.pop("x10") + X.x0 + 0.31 * X.x1
    terms = EnsembleSelector(threshold=0.5, random_state=0).fit(X, y).model_.coefficients
    assert (
        terms["lower"]["x1"] <= 0 < terms["coefficient"]["x1"] - 2 * terms["standard_error"]["x1"]
    )
    assert terms["coefficient"]["x0"] - terms["lower"]["x0"] == pytest.approx(
        1.985 * terms["standard_error"]["x0"], rel=0.01
    )


def test_censored_counts_keep_their_rate(rng):
    t = np.linspace(0, 6, 300)
    counts = rng.poisson(40 * np.exp(-0.7 * t))
    model = FormulaRegressor("a*exp(-k*t)", family="poisson")
    model.fit(pd.DataFrame({"t": t}), counts.clip(5), censored=-1 * (counts < 5))
    assert model.derive("k").value == pytest.approx(0.7, abs=0.03)


def test_groups_go_with_constraints_units_classes_and_survival(rng):
    X = pd.DataFrame({"x": np.tile(np.linspace(1, 4, 40), 3), "g": np.repeat(list("abc"), 40)})
    slopes, brief = np.repeat([1.0, 2.0, 3.0], 40), {"by": "g", "generations": 3, "random_state": 0}
    known = {"monotonic_cst": {"x": 1}, "units": {"x": "s"}, "target_units": "m"}
    exact = SymbolicRegressor(**brief, **known).fit(X, slopes * X.x**2)
    np.testing.assert_allclose(exact.predict(X), slopes * X.x**2, rtol=1e-6)
    assert "unit" in exact.constants_
    times = rng.exponential(np.exp(-X.x - 1.5 * slopes))
    assert len(SymbolicRegressor(family="cox", **brief).fit(X, times).groups_)
    assert len(SymbolicClassifier(**brief).fit(X, times < np.median(times)).groups_)


def test_a_given_formula_obeys_constraints(rng):
    x = np.linspace(0, 3, 30)
    model = fit("quadratic(x)", {"x": x}, rng.normal(4 * x - x**2, 0.2), monotonic_cst={"x": 1})
    assert np.diff(model.predict(pd.DataFrame({"x": x}))).min() >= 0


def test_a_search_adjusts_a_forced_column_for_its_confounders(rng):
    table = DESIGNS["confounded"](rng, 0.0)
    model = SymbolicRegressor(always_include=["x"], generations=10, random_state=0)
    found = model.fit(table.X, table.y).constants_.loc["b_x"]
    low, high = table.oracle()
    assert [found.lower, found.upper] == pytest.approx([low, high], abs=(high - low) / 5)
    assert not any("required" in note for note in model.notes_)


@pytest.mark.parametrize("seed", range(3))
def test_a_steep_response_surface_is_found_whatever_it_does_beyond_the_design(seed):
    X = pd.read_csv(ROOT / "examples/surface.csv").drop(columns="yield")
    mean = 80 - 0.03 * (X.minutes - 34) ** 2 - 0.005 * (X.degrees - 156) ** 2
    model = SymbolicRegressor(random_state=0).fit(X, np.random.default_rng(seed).normal(mean, 0.3))
    assert model.found_ and model.predict(X) == pytest.approx(mean, abs=0.6)


@pytest.mark.parametrize("model", [SymbolicRegressor(generations=10), EnsembleSelector()])
def test_a_faint_line_in_a_long_table_is_found_as_by_a_plain_test(rng, model):
    x, noise = np.linalg.qr(np.c_[np.ones(900), rng.normal(size=(900, 2))])[0].T[1:]
    model = clone(model).set_params(random_state=0)
    found = [model.fit(x[:, None], noise + t / 30 * x).found_ for t in (1.8, 2.4)]
    assert found == [False, True]


def test_a_long_table_without_a_law_has_the_reference_in_its_average(rng):
    X = rng.normal(size=(7000, 6))
    mean = np.sin(X @ rng.normal(0, 0.6, (6, 8))).sum(axis=1)
    model = SymbolicRegressor(generations=5, random_state=0)
    model.fit(X[:5000], rng.normal(mean[:5000], 0.5))
    own, average = (
        np.std(f(X[5000:]) - mean[5000:]) for f in (model.predict, model.predict_average)
    )
    assert average < 0.85 * own < 0.85 * mean.std() and not model.candidates_["shrunken"].any()


def test_the_average_follows_a_signal_that_hundreds_of_columns_share(rng):
    factors = rng.normal(size=(400, 1))
    X, y = rng.normal(0.35 * factors, 1, (400, 1000)), rng.normal(factors[:, 0], 0.5)
    model = EnsembleSelector(refit="averaged", random_state=0).fit(X[:60], y[:60])
    assert np.var(model.predict(X[60:]) - y[60:]) < 0.4 * y.var()


def test_an_empty_selection_does_not_fail_a_pipeline(rng):
    X, y = rng.normal(size=(60, 20)), rng.normal(size=60)
    pipeline = make_pipeline(EnsembleSelector(random_state=0), LinearRegression()).fit(X, y)
    assert not pipeline[0].found_ and pipeline.predict(X) == pytest.approx(np.full(60, y.mean()))


@pytest.mark.parametrize("family", ["student", "combined"])
def test_replicates_that_share_an_error_widen_the_intervals_of_every_noise(rng, family):
    x = np.linspace(1, 5, 20).repeat(4)
    y = 10 + x + rng.normal(0, 0.5, 20).repeat(4) + rng.normal(0, 0.1, 80)
    means = sm.OLS(y.reshape(20, 4).mean(axis=1), sm.add_constant(x[::4])).fit()
    error = fit("a + b*x", {"x": x}, y, family=family).constants_.standard_error["b"]
    assert error == pytest.approx(means.bse[1], rel=0.25)


def test_heavy_tails_do_not_hide_noise_that_grows():
    tables = (DESIGNS["growing noise"](np.random.default_rng([5, run]), 0.0) for run in range(60))
    found = [fit("a + b*x", each.X, each.y, family="student").found_ for each in tables]
    assert np.mean(found) <= 0.15


def test_a_plain_effect_is_found_in_three_batches():
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, batches = rng.normal(size=(60, 5)), np.arange(60) % 3
        y = rng.normal(X[:, 0] + 0.5 * rng.normal(size=3)[batches])
        found.append(EnsembleSelector(random_state=0).fit(X, y, row_groups=batches).support_[0])
    assert sum(found) >= 8


def test_one_mistyped_target_does_not_hide_the_columns_from_the_selector():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6))
    y = rng.normal(5 + X[:, 0] - X[:, 1], 0.3)
    assert EnsembleSelector(random_state=0).fit(X, y).family_ == "gaussian"
    y[7] *= 100
    selector = EnsembleSelector(random_state=0).fit(X, y)
    assert (selector.family_, selector.get_support(indices=True).tolist()) == ("student", [0, 1])
    assert selector.predict(X) == pytest.approx(5 + X[:, 0] - X[:, 1], abs=0.4)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_one_mistyped_target_does_not_hide_the_columns_of_a_wide_table_from_the_search(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 150))
    y = rng.normal(10 + X[:, 0] + 0.8 * X[:, 1], 0.3)
    y[2] *= 10
    model = SymbolicRegressor(generations=20, random_state=0).fit(X, y)
    assert np.flatnonzero(model.feature_importances_).tolist() == [0, 1]


def test_slips_that_no_family_discounts_are_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 5, 60)})
    counts, model = rng.poisson(10 * X.x), FormulaRegressor("a + b*x", family="poisson")
    assert not any("slip" in note for note in model.fit(X, counts).notes_)
    wild = np.where(X.index == 4, 500, counts)
    assert "Row 4 is far from the formula, with" in " ".join(model.fit(X, wild).notes_)
    X.loc[7, "x"] = 999
    assert "Row 7 is very far from the others in x" in " ".join(model.fit(X, counts).notes_)


def test_a_wild_row_gets_no_spike_of_its_own_with_by():
    rng = np.random.default_rng(0)
    X, groups = pd.DataFrame(rng.uniform(1, 5, (80, 4)), columns=list("abcd")), np.arange(80) % 5
    y = rng.normal(3 * X.a / (1 + X.b), 0.2) * (1 + 0.2 * groups)
    y[4] *= 10
    model = SymbolicRegressor(by="g", random_state=0).fit(X.assign(g=groups), y)
    assert np.flatnonzero(model.outliers_).tolist() == [4]
    assert not model.feature_importances_[2:4].any()


def test_counts_in_proportion_to_a_skewed_column_are_found():
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(3, 0.9, (40, 3))
        counts = rng.poisson(X[:, 0] * rng.gamma(4, 0.25, 40))
        selector = EnsembleSelector(family="poisson", effects="linear", random_state=0)
        found.append(selector.fit(X, counts).support_[0])
    assert sum(found) >= 17


@pytest.mark.parametrize("seed", range(4))
def test_a_plain_decay_is_found_in_noise_that_drifts(seed):
    rng, t = np.random.default_rng(seed), np.linspace(0, 5, 40)
    noise = np.linalg.cholesky(0.7 ** np.abs(np.arange(40)[:, None] - np.arange(40)))
    y = 10 * np.exp(-t) + 0.4 * noise @ rng.normal(size=40)
    assert SymbolicRegressor(generations=10, random_state=0).fit(t[:, None], y).found_


def test_growing_noise_is_allowed_for_under_heavy_tails_though_one_row_has_most_leverage():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = np.r_[rng.lognormal(0, 0.7, 59), 12.0]
        y = rng.normal(2, 0.1 + 0.5 * x)
        slope = (
            FormulaRegressor("a + b*x0", family="student").fit(x[:, None], y).constants_.loc["b"]
        )
        covered.append(slope.lower < 0 < slope.upper)
    assert np.mean(covered) >= 0.8


def test_no_wave_is_found_in_noise_that_drifts():
    t, lags = np.linspace(0, 3, 80), np.abs(np.arange(80)[:, None] - np.arange(80))
    for seed in range(8):
        y = np.linalg.cholesky(0.8**lags) @ np.random.default_rng(seed).normal(size=80)
        formula = SymbolicRegressor(generations=15, random_state=0).fit(t[:, None], y).formula_
        assert "sin" not in formula
        assert "cos" not in formula


@pytest.mark.parametrize("seed", range(5))
def test_two_odd_rows_beside_an_exact_line_do_not_blow_up_on_others_like_them(seed):
    rng, odd = np.random.default_rng(seed), np.r_[0, 1, 40:70]
    X = rng.uniform(1, 10, (1040, 3)) * [1, 1, 0]
    X[odd, 2] = rng.integers(1, 30, len(odd))
    y = X[:, 0].copy()
    y[odd] += rng.normal(0, 1, len(odd))
    model = SymbolicRegressor(random_state=0).fit(X[:40], y[:40])
    assert np.abs(model.predict(X[40:]) - y[40:]).max() < np.ptp(y[:40])
