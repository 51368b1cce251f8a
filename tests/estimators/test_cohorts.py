"""Blanks, contrasts, assumptions and a second cohort. Figures for the trial are R's survival's."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import fewterms
from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor
from fewterms._model.contrasts import proportionality
from fewterms._model.observations import Observations
from tests.conftest import ROOT

TRIAL = pd.read_csv(ROOT / "examples/trial.csv")
COLUMNS, QUICK = ["age", "crp", "albumin"], {"generations": 10, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


# From R's survival package, on the same tables.
ZPH = [0.0817803, 0.9970223, 0.6721223]
COHORT = [0.891527, 0.707528, -0.163601]


def cox(formula, rows=TRIAL):
    model = FormulaRegressor(formula, family="cox")
    return model.fit(rows[COLUMNS], rows.months, censored=rows.status != "dead")


def risks(rng, rows=600):
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "z", "w"])
    return X, 1 * (rng.random(rows) < expit(X.x - 1.5))


@pytest.mark.parametrize("model", [SymbolicClassifier(**QUICK), EnsembleSelector(random_state=0)])
def test_blanks_that_depend_on_the_outcome_leave_the_risk_as_it_is(rng, model):
    X, y = risks(rng)
    X.loc[rng.random(600) < np.where(y, 0.05, 0.5), "x"] = np.nan
    typical = model.fit(X, y).predict_proba(0 * X.dropna()[:1])[0, 1]
    assert typical == pytest.approx(expit(-1.5), abs=0.04)  # Complete rows would give 0.3.


def test_a_blank_widens_only_its_own_rows_band(rng, tmp_path):
    X = pd.DataFrame(rng.uniform(1, 9, (120, 2)), columns=["a", "b"])
    y, gaps = rng.normal(X.a * X.b, 0.1), X.mask(rng.random(X.shape) < 0.25)
    fewterms.save(SymbolicRegressor(**QUICK).fit(gaps, y), tmp_path / "model.json")
    lower, upper = fewterms.load(tmp_path / "model.json").predict_interval(gaps)
    is_whole = gaps.notna().all(axis=1)
    assert (upper - lower)[is_whole].mean() == pytest.approx(0.33, abs=0.07)
    assert (upper - lower)[~is_whole].min() > 3
    assert np.mean(((lower < y) & (y < upper))[~is_whole]) > 0.8


def test_a_column_that_is_all_blank_is_named(rng):
    X, y = risks(rng, 30)
    with pytest.raises(ValueError, match="'z' is all blank"):
        EnsembleSelector().fit(X.assign(z=np.nan), y)


def test_contrasts_are_those_of_statsmodels(rng):
    X, y = risks(rng, 200)
    oracle = sm.Logit(y, sm.add_constant(X[["x"]])).fit(disp=0)
    [found] = (
        EnsembleSelector(always_include=["x"], effects="linear", threshold=1)
        .fit(X, y)
        .contrasts_.itertuples()
    )
    assert found[3:] == pytest.approx(
        [*np.exp([oracle.params.x, *oracle.conf_int().loc["x"]]), oracle.pvalues.x], 1e-4
    )


def test_a_forced_column_enters_the_search_plainly_and_unshrunken(rng):
    X, y = risks(rng)
    model = SymbolicClassifier(always_include=["w"], **QUICK).fit(X, y)
    oracle = sm.Logit(y, sm.add_constant(X[["x", "w"]])).fit(disp=0)
    effect = model.contrasts_.set_index("column").loc["w"]
    assert effect["change"] == "1 more" and model.formula_.count("w") == 1
    assert np.log(effect["value"]) == pytest.approx(oracle.params.w, abs=oracle.bse.w / 4)


def test_the_test_of_proportional_hazards_is_cox_zph():
    model = cox("exp(a*age + b*crp + c*albumin)")._chosen.model
    sides = 1 * (TRIAL.status != "dead").to_numpy()
    rows = Observations(
        TRIAL[COLUMNS].to_numpy(float), TRIAL.months.to_numpy(), np.ones(len(TRIAL)), censored=sides
    )
    assert list(proportionality(model, rows, np.arange(3)).values()) == pytest.approx(ZPH, rel=1e-3)


def test_hazards_that_cross_and_odds_that_differ_name_their_column(rng):
    X = pd.DataFrame({"arm": np.arange(400) % 2, "x": rng.normal(size=400)})
    times, grades = (
        rng.weibull(1 + 2 * X.arm),
        np.digitize(rng.logistic(X.x, 1 + 2 * X.arm), [-1, 1]),
    )
    for family, y in (("cox", times), ("ordinal", grades)):
        notes = FormulaRegressor("exp(a*arm + b*x)", family=family).fit(X, y).notes_
        assert any("ratio of arm is not constant" in note for note in notes)


def test_a_second_cohort_for_survival():
    new = TRIAL[150:]
    scores = fewterms.evaluate(
        cox("exp(a*age + b*crp)", TRIAL[:150]),
        new[COLUMNS],
        new.months,
        censored=new.status != "dead",
    )
    found = [scores[name] for name in ("calibration_slope", "concordance", "calibration_intercept")]
    assert found == pytest.approx(COHORT, abs=1e-3)


def test_a_second_cohort_for_risks(rng):
    model = FormulaRegressor("1/(1 + exp(-(a + b*x)))", family="binomial").fit(*risks(rng))
    X, y = risks(rng, 200)
    scores, chances = fewterms.evaluate(model, X + 0.5, y), model.predict(X + 0.5)
    slope = sm.Logit(y, sm.add_constant(logit(chances))).fit(disp=0)
    level = sm.GLM(y, np.ones(200), sm.families.Binomial(), offset=logit(chances)).fit()
    assert scores["auc"] == pytest.approx(roc_auc_score(y, chances))
    assert scores["calibration_slope_upper"] == pytest.approx(slope.conf_int().iloc[1, 1], rel=1e-4)
    assert scores["calibration_intercept"] == pytest.approx(level.params.iloc[0], rel=1e-4)
    assert scores["cohort"]["shift"]["x"] == pytest.approx(0.5, abs=0.2)
    treated = chances >= 0.2
    benefit = scores["decision_curve"].set_index("threshold")["net_benefit"][0.2]
    assert benefit == pytest.approx(np.mean(treated * y) - np.mean(treated * (1 - y)) / 4)
    assert "only one outcome" in fewterms.evaluate(model, X, 0 * y)["notes"][0]


def test_a_grid_search_over_hazards_takes_the_true_column(rng):
    X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["x", "idle"])
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            FormulaRegressor(family="cox")
            .set_fit_request(censored=True)
            .set_score_request(censored=True)
        )
        grid = GridSearchCV(model, {"formula": ["exp(b*idle)", "exp(b*x)"]}, cv=3)
        grid.fit(X, rng.exponential(np.exp(-X.x)), censored=rng.random(150) < 0.2)
    assert grid.best_params_["formula"] == "exp(b*x)"


def test_an_exposure_of_times_is_refused():
    with pytest.raises(ValueError, match="exposure holds times"):
        FormulaRegressor("a*x0").fit(
            np.c_[1:6], np.r_[1:6], exposure=pd.to_timedelta(np.r_[1:6], "s")
        )


def test_a_report_in_python(rng, tmp_path):
    X, y = risks(rng, 150)
    report = fewterms.report(
        EnsembleSelector(random_state=0).fit(X, y), X, y.rename("ill"), folds=3
    )
    assert "P(ill = 1) = " in str(report) and "x in 3" in str(report)
    assert json.loads(report.to_json())["validation"]["auc"] > 0.6
    report.save(tmp_path / "page.html")
    assert "Held-out error" in (tmp_path / "page.html").read_text("utf-8")


def test_a_saved_model_holds_no_label_that_it_does_not_read(rng, tmp_path):
    X = pd.DataFrame({"name": [f"person {k // 4}" for k in range(48)], "x": rng.uniform(1, 4, 48)})
    model = SymbolicRegressor(**QUICK).fit(X, rng.normal(2 * X.x, 0.1))
    fewterms.save(model, tmp_path / "model.json")
    assert "person" not in (tmp_path / "model.json").read_text()
    assert np.array_equal(fewterms.load(tmp_path / "model.json").predict(X), model.predict(X))


@pytest.mark.parametrize("route", ["formula", "selector"])
def test_strata_are_those_of_r(route, tmp_path):
    X = TRIAL[["age"]].assign(log_crp=np.log(TRIAL.crp))
    given = {"censored": TRIAL.status != "dead", "strata": TRIAL.arm}
    model = {
        "formula": FormulaRegressor("exp(b_age*age + b_log_crp*log_crp)", family="cox"),
        "selector": EnsembleSelector(family="cox", always_include=list(X)),
    }[route].fit(X, TRIAL.months, **given)
    fewterms.save(model, tmp_path / "model.json")
    model = fewterms.load(tmp_path / "model.json")
    found = np.array([model.derive(f"b_{name}")[:2] for name in X])
    assert found.ravel() == pytest.approx(
        [0.03884813, 0.005530432, 0.50691116, 0.07300012], rel=1e-3
    )
    assert model.score(X, TRIAL.months, **given) == pytest.approx(0.6967893, rel=1e-5)
    survival = model.predict_survival(X[:3], [12, 24], strata=TRIAL.arm[:3]).ravel()
    assert survival == pytest.approx(
        [0.76165, 0.545917, 0.899331, 0.789872, 0.898247, 0.787759], rel=1e-3
    )


def test_a_search_is_not_misled_by_what_only_tells_the_strata_apart(rng):
    strata = np.arange(400) % 2
    X = pd.DataFrame({"x": rng.normal(size=400), "z": rng.normal(3 * strata)})
    times = rng.exponential(np.exp(-X.x - 2 * strata))
    model = SymbolicRegressor(family="cox", **QUICK).fit(X, times, strata=strata)
    assert model.feature_importances_[0] > 0.95


def test_a_stratum_without_events_and_an_unknown_one_are_named():
    X, censored = TRIAL[["age"]], (TRIAL.status != "dead") | (TRIAL.sex == "male")
    model = FormulaRegressor("exp(b*age)", family="cox")
    model.fit(X, TRIAL.months, censored=censored, strata=TRIAL.sex)
    assert any("male" in note and "event" in note for note in model.notes_)
    with pytest.raises(ValueError, match="other"):
        model.predict_survival(X[:1], [12], strata=["other"])
    with pytest.raises(ValueError, match="limit is 500"):
        model.fit(pd.concat([X] * 4), np.tile(TRIAL.months, 4), strata=np.arange(1200) // 2)


def test_a_report_takes_trials():
    table = pd.read_csv(ROOT / "examples/toxicity.csv")
    X, given = table[["dose"]], {"trials": table.total}
    model = FormulaRegressor("1/(1 + (ld50/dose)^slope)").fit(X, table.dead, **given)
    record = json.loads(fewterms.report(model, X, table.dead, **given).to_json())
    assert record["rows_used"] == 240 and record["validation"]["auc"] > 0.9


@pytest.mark.parametrize("refit", ["ordinary", "averaged"])
def test_a_precise_table_with_blanks_is_selected_from_its_complete_rows(rng, refit):
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc"))
    y, blanks = rng.normal(5 + 2 * X.a - X.b, 0.1), rng.random(X.shape) < 0.1
    selector = EnsembleSelector(refit=refit, random_state=0).fit(X.mask(blanks), y)
    assert selector.get_feature_names_out().tolist() == ["a", "b"]
    assert selector.predict(X) == pytest.approx(5 + 2 * X.a - X.b, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_three_classes_may_have_blanks_at_the_ends_of_a_column(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
    y = np.digitize(rng.normal(X.a, 0.3), [-0.5, 0.5])
    blanked = X.mask(rng.random(X.shape) < 0.2)
    for model in (
        SymbolicClassifier(**QUICK),
        EnsembleSelector(family="multinomial", random_state=0),
    ):
        assert np.mean(model.fit(blanked, y).predict_proba(X).argmax(axis=1) == y) > 0.7


@pytest.mark.parametrize("has_blanks", [False, True])
def test_a_forced_column_that_separates_gets_firths_estimate_in_a_search(rng, has_blanks):
    X = pd.DataFrame({"x": rng.normal(size=80), "t": np.arange(80) % 5 == 0}).astype(float)
    y = 1 * ((rng.logistic(2 * X.x) > 0) | (X.t == 1))
    X["x"] = X.x.mask(has_blanks & (rng.random(80) < 0.1))
    given = FormulaRegressor("1/(1 + exp(-(a + b*x + c*t)))", family="binomial").fit(X, y)
    found = SymbolicClassifier(always_include=["t"], **QUICK).fit(X, y)
    ratios = [each.contrasts_.set_index("column").value["t"] for each in (found, given)]
    assert np.log(ratios[0]) == pytest.approx(np.log(ratios[1]), rel=0.2)
    assert all("Separation by 't'" in " ".join(each.notes_) for each in (found, given))
