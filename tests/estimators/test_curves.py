"""Many curves, each by itself; and formulas with steps and dates."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import fewterms
from fewterms import FormulaRegressor, SymbolicRegressor
from fewterms._search.each import CurveFitter

DOSES = np.geomspace(0.01, 100, 8).repeat(2)
NAMES = ["final", "initial", "ec50", "hill"]


def logistic(x, final, initial, ec50, hill):
    return final + (initial - final) / (1 + (x / ec50) ** hill)


def plate(halves, noises=3.0, seed=0):
    """A curve whose middle is infinite is flat."""
    X = pd.DataFrame(
        {"well": np.arange(len(halves)).repeat(16), "dose": np.tile(DOSES, len(halves))}
    )
    means = logistic(X.dose, 0, 100, np.repeat(halves, 16), 1.2)
    return X, np.random.default_rng(seed).normal(means, np.resize(noises, len(halves)).repeat(16))


def each(X, y, **settings):
    return FormulaRegressor("logistic4(dose)", each="well", random_state=0, **settings).fit(X, y)


def test_each_curve_is_scipys_with_its_own_noise_and_the_intervals_of_a_single_fit():
    X, y = plate([0.3, 1, 3], noises=[1, 3, 6])
    model = each(X, y, family="gaussian")
    for well, row in model.curves_.iterrows():
        own = X.well == well
        values, covariance = curve_fit(logistic, DOSES, y[own], [0, 100, 1, 1], xtol=1e-12)
        assert row[NAMES].tolist() == pytest.approx(values, rel=1e-4)
        errors = model.curve(well).constants_["standard_error"]
        assert errors.tolist() == pytest.approx(np.diag(covariance) ** 0.5, rel=1e-3)
        alone = FormulaRegressor("logistic4(dose)", family="gaussian").fit(X[own], y[own])
        ends = alone.constants_.loc["ec50", ["lower", "upper"]].tolist()
        assert row[["ec50_lower", "ec50_upper"]].tolist() == pytest.approx(ends, rel=0.01)


def test_a_status_says_why_and_no_bad_curve_stops_the_rest():
    X, y = plate([1, np.inf, 150, 1, 1, 1])
    y[X.well == 3] += 40 * np.tile([1, 1, -1, -1], 4) * (DOSES > 0.02) * (DOSES < 50)
    y[(X.well == 4) & (X.dose > 0.05)] = np.nan
    y[X.well == 5] = 7.0
    curves = each(X, y).curves_
    assert curves.status.tolist() == [
        "ok",
        "flat",
        "incomplete",
        "poor fit",
        "too few rows",
        "flat",
    ]
    assert curves.ec50[[1, 4, 5]].isna().all()


def test_a_constant_that_runs_off_still_has_its_lower_limit():
    curves = each(*plate(np.full(40, 150.0), noises=5)).curves_
    far = curves[curves.ec50 > 1e4]
    assert len(far) > 5 and (far.ec50_upper == np.inf).all()
    assert (far.ec50_lower < 150).mean() > 0.85 and far.ec50_lower.median() > 10


def test_a_saved_plate_predicts_and_derives_by_each_rows_curve(tmp_path):
    X, y = plate([0.3, 3])
    fewterms.save(model := each(X, y), tmp_path / "plate.json")
    again = fewterms.load(tmp_path / "plate.json")
    pd.testing.assert_frame_equal(again.curves_, model.curves_)
    constants = model.curves_.loc[X.well, NAMES].to_numpy().T
    assert again.predict(X) == pytest.approx(logistic(X.dose.to_numpy(), *constants))
    assert again.derive("2*ec50").value.tolist() == pytest.approx(2 * model.curves_.ec50)
    with pytest.raises(ValueError, match="No curve has 9"):
        again.curve(9)


def test_ctrl_c_keeps_the_finished_curves(monkeypatch):
    monkeypatch.setattr("fewterms._search.each._ROWS_A_BATCH", 32)
    fitted, calls = CurveFitter.fitted, iter([False, True])

    def interrupted(self, tables):
        if next(calls):
            raise KeyboardInterrupt
        return fitted(self, tables)

    monkeypatch.setattr(CurveFitter, "fitted", interrupted)
    model = each(*plate([1, 1, 1, 1]))
    assert model.stopped_ == "interrupt"
    assert model.curves_.status.tolist() == ["ok", "ok", "not fitted", "not fitted"]


def test_too_many_curves_are_refused():
    X = pd.DataFrame({"well": np.arange(30_001).repeat(2), "dose": 1.0})
    with pytest.raises(ValueError, match="limit is 30,000"):
        each(X, X.dose)


def test_steps_lie_between_the_rows_and_have_their_levels_means():
    x = np.arange(60.0)
    y = np.random.default_rng(0).normal(1 + 2 * (x > 17) + 1.5 * (x > 41), 0.2)
    model = FormulaRegressor("a + b*(x > c) + d*(x > e)", random_state=0)
    predicted = model.fit(pd.DataFrame({"x": x}), y).predict(pd.DataFrame({"x": [0, 30, 59]}))
    assert predicted == pytest.approx([part.mean() for part in np.split(y, [18, 42])])
    assert sorted(model.constants_.value[["c", "e"]]) == pytest.approx([17.5, 41.5])


def test_dates_count_from_the_first_in_a_saved_model_too(tmp_path):
    days = np.arange(40.0)
    X = pd.DataFrame({"day": pd.Timestamp("2024-02-20") + pd.to_timedelta(days, "D")})
    y = np.random.default_rng(0).normal(500 / (1 + np.exp(-0.25 * (days - 21))), 5)
    model = FormulaRegressor("logistic_growth(day)").fit(X, y)
    plain = FormulaRegressor("logistic_growth(day)").fit(pd.DataFrame({"day": days}), y)
    assert model.constants_.value.tolist() == pytest.approx(plain.constants_.value, rel=1e-6)
    assert "2024-03-1" in " ".join(model.notes_)
    fewterms.save(model, tmp_path / "model.json")
    assert fewterms.load(tmp_path / "model.json").predict(X[30:]) == pytest.approx(
        model.predict(X)[30:]
    )
    exec(model.expression_.export("python"), exported := {})
    assert exported["predict"](X[30:]) == pytest.approx(model.predict(X)[30:])


def test_a_found_line_with_errors_in_x_is_demings():
    rng = np.random.default_rng(0)
    x, y = rng.normal(5 + rng.uniform(0, 10, 80) * np.c_[[1, 2]], 1.0)
    model = SymbolicRegressor(operators=["add", "mul"], max_size=5, generations=5, random_state=0)
    model.fit(pd.DataFrame({"x": x}), y, sigma=np.ones(80), sigma_x={"x": np.ones(80)})
    axis = np.linalg.eigh(np.cov(x, y))[1][:, 1]
    assert model.constants_.value["b_x"] == pytest.approx(axis[1] / axis[0], rel=1e-4)


def test_recovery_reads_each_standard_back():
    X = pd.DataFrame({"conc": np.repeat([1.0, 2, 4, 8], 3)})
    y = np.random.default_rng(0).normal(1 + 2 * X.conc, 0.1)
    slope, intercept = np.polyfit(X.conc, y, 1)
    read = pd.Series((y - intercept) / slope).groupby(X.conc)
    table = FormulaRegressor("line(conc)").fit(X, y).recovery(X, y)
    assert table.recovery.tolist() == pytest.approx(read.mean() / [1, 2, 4, 8], rel=1e-5)
    assert table.cv.tolist() == pytest.approx(read.std() / read.mean(), rel=1e-3)
