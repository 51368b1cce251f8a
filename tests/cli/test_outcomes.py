"""`fit`, `predict` and `export` for classes, counts, survival and limits."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fewterms import Expression, load
from tests.cli.commands import noise, output, prose, record, run, write
from tests.report.pages import Page

TINY = ["--population", 100, "--generations", 3]
ROWS = 120
MARKUP = "<b>$top$"


@pytest.fixture
def table():
    rng, X = np.random.default_rng(1), noise(ROWS, 1)
    X["mass"], X["site"] = 5000 + 1000 * rng.normal(size=ROWS), rng.choice(["n", "s"], ROWS)
    eta = (2 * X.x0 + (X.mass - 5000) / 600).to_numpy()
    grade = np.digitize(eta + rng.logistic(size=ROWS), [-1, 1])
    years, level = rng.uniform(1, 9, ROWS), eta + rng.normal(0, 0.1, ROWS)
    outcomes = {
        "ill": np.where(grade > 0, "yes", "no"),
        "code": grade + 1,
        "grade": np.take(["low", "mid", MARKUP], grade),
        "years": years,
        "claims": rng.poisson(years * np.exp(eta / 3)),
        "level": np.where(level < -1, "<-1", level.astype(str)),
        "days": rng.exponential(np.exp(-eta / 2)),
        "died": (rng.random(ROWS) < 0.7) * 1,
    }
    write(X.assign(**outcomes))
    return X.assign(**outcomes)


def fit(target, *flags):
    return ["fit", "table.csv", "-t", target, "--columns", "x0,mass,site", *TINY, *flags]


def validated(target, *flags):
    files = ["--save", "model.json", "--report", "page.html"]
    return record(*fit(target, *flags), "--folds", 2, *files)


def predicted(*flags):
    return pd.read_csv(io.StringIO(output("predict", "model.json", "table.csv", *flags)))


def page():
    return Page(Path("page.html").read_text("utf-8"))


def added_up(points, X):
    """The total of each row, as a reader would find it."""
    totals = np.zeros(len(X))
    for name, own in pd.DataFrame(points["columns"]).groupby("column"):
        if name == "site":
            totals += X[name].map(own.set_index("value")["points"])
        else:
            totals += np.interp(X[name], own["value"].astype(float), own["points"])
    return totals


def test_two_classes_get_what_a_reviewer_asks_for(table):
    result = validated("ill", "--positive", "no")
    held_out, risks = result["validation"], predicted("--interval", 0.9)
    assert 0.7 < held_out["auc_interval"][0] < held_out["auc"] < held_out["auc_interval"][1]
    assert held_out["log_loss"] < held_out["mean_log_loss"]
    assert risks.prediction.mean() == pytest.approx((table.ill == "no").mean(), abs=0.03)
    assert ((risks.lower < risks.prediction) & (risks.prediction < risks.upper)).all()
    meanings = pd.DataFrame(result["points"]["totals"])
    by_hand = np.interp(added_up(result["points"], table), meanings.points, meanings.probability)
    assert by_hand == pytest.approx(risks.prediction, abs=0.06)
    assert {"Odds ratios", "Points", "What the total means"} <= set(page().within("h2"))
    assert "predicted probability" in page().plots()[0]


def test_a_ratio_is_for_a_readable_step(table):
    guess = ["--guess", "1/(1 + exp(-(a + b*x0 + c*mass)))"]
    output(*fit("ill", *guess), "--no-validate", "--save", "model.json")
    model = load("model.json")
    model.choose(model.candidates_["guess"].argmax())
    mass = model.contrasts_.iloc[1]
    slope = model.constants_["value"]["c"]
    assert mass["change"] == "1000 more"
    assert np.log([mass["value"], mass["upper"]]) / 1000 == pytest.approx(
        [slope, model.derive("c", 0.95).upper]
    )


def test_a_column_that_copies_another_has_no_interval(table):
    write(table.assign(mass=1000 * table.x0))
    guess = ["--guess", "1/(1 + exp(-(a + b*x0 + c*mass)))"]
    ratios = record(*fit("ill", *guess), "--no-validate")["ratios"]
    assert [row["lower"] for row in ratios] == [0, 0]


def test_a_product_has_no_points_table():
    X = noise(300, 2)
    write(X.assign(y=(np.random.default_rng(1).random(300) < expit(4 * X.x0 * X.x1)) * 1))
    result = record("fit", "table.csv", "-t", "y", "--generations", 4, "--no-validate")
    assert (result["family"], result["points"]) == ("binomial", None)
    assert not any(row["alone"] for row in result["ratios"])


@pytest.mark.parametrize("flags", [[], ["--order", f"low,mid,{MARKUP}"]])
def test_several_classes_are_predicted_and_exported(table, flags):
    result = validated("grade", *flags)
    assert result["family"] == ("ordinal" if flags else "multinomial")
    assert result["validation"]["metric"] == "log-loss" and result["validation"]["beats_mean"]
    assert "b" not in page().tags and MARKUP in page().plots()[0]
    rows = predicted("--interval", 0.9)
    assert (rows.prediction == table.grade).mean() > 0.6
    assert (rows["P(mid) lower"] < rows["P(mid)"]).all()
    text = output("export", "model.json", "--class", "mid").strip()
    assert text == result["formulas"]["mid"] and text in output("export", "model.json")
    columns = table.assign(**{"site=s": table.site == "s"})
    assert Expression.parse(text).evaluate(columns) == pytest.approx(rows["P(mid)"])
    assert "--class" in run("export", "model.json", "--format", "python").err


def test_a_few_codes_are_a_measurement_with_a_note_at_the_top(table):
    top = output(*fit("code"), "--no-validate").split("\n\n")[0]
    assert "code = " in top and "--family ordinal" in prose(top)
    result = record(*fit("code", "--family", "ordinal"), "--no-validate")
    assert result["classes"] == [1, 2, 3]


def test_counts_with_an_exposure(table):
    result = validated("claims", "--exposure", "years")
    assert result["validation"]["beats_mean"] and "claims per years" in page().within("h1")[0]
    rates, counts = predicted(), predicted("--exposure", "years", "--interval", 0.9)
    assert counts.prediction.to_numpy() == pytest.approx(rates.prediction * table.years)
    assert table.claims.between(counts.lower, counts.upper).mean() > 0.85


def test_survival(table):
    result = validated("days", "--event", "died")
    assert result["family"] == "cox" and result["validation"]["concordance_interval"][0] > 0.6
    first = result["baseline"][0]
    rows = predicted("--times", first["time"], "--interval", 0.9).iloc[:, -7:-1].to_numpy().T
    hazard, _, _, survival, lower, upper = rows
    assert survival == pytest.approx(first["survival"] ** hazard)
    assert ((lower <= survival) & (survival <= upper)).all()
    assert "share without the event" in page().plots()[0]


def test_a_value_under_a_limit_is_kept(table):
    result = validated("level")
    assert result["rows_used"] == ROWS and result["validation"]["error"] < 0.2
    assert predicted().prediction.min() < -3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["grade", "--family", "ordinal"], "from the lowest, with --order"),
        (["grade", "--order", "low,mid"], "It lacks"),
        (["grade", "--positive", "low"], "--positive needs two classes"),
        (["grade", "--method", "gpsrm"], "holds classes"),
        (["ill", "--exposure", "years"], "--exposure does not apply to classes"),
        (["days", "--positive", "1"], "--positive is for a target that holds classes"),
        (["ill", "--event", "died", "--family", "binomial"], "--event does not apply"),
        (["days", "--exposure", "years", "--family", "gaussian"], "--exposure does not apply"),
        (["days", "--exposure", "x0"], "must be above zero"),
    ],
)
def test_flags_that_do_not_suit_the_target_are_named(table, words, message):
    outcome = run("fit", "table.csv", "-t", *words, "--columns", "mass", *TINY)
    assert outcome.status and message in outcome.err


@pytest.mark.parametrize("command", [["fit", *TINY], ["select", "--no-validate"]], ids=str)
def test_too_few_events_or_rows_of_a_class_are_named(command):
    lone = np.arange(40) == 0
    columns = {"two": np.where(lone, "a", "b"), "three": np.where(lone, "a", ["b", "c"] * 20)}
    columns |= {"days": np.arange(1, 41) * 7 % 41, "once": 1 * lone, "never": 0 * lone}
    words = [*command, write(noise(40, 1).assign(**columns)), "--columns", "x0", "-t"]
    assert "The rarer class has too few rows to learn much from: 1." in output(*words, "two")
    three = prose(output(*words, "three"))
    assert "very few rows: 'a' (1)" in three and "log(" not in three
    assert "All rows but 1 are censored" in output(*words, "days", "--event", "once")
    assert "shows no event" in run(*words, "days", "--event", "never").err


def test_the_points_of_a_steep_curve_can_be_read_between_the_lines():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"crp": rng.lognormal(1, 1.3, 300).round(2)})
    write(X.assign(y=1 * (rng.logistic(1.5 * np.log(X.crp)) > 1.5)))
    guess = ["--guess", "1/(1 + exp(-(a + b*log(crp))))", "--save", "model.json"]
    points = record("fit", "table.csv", "-t", "y", *guess, *TINY, "--no-validate")["points"]
    meanings = pd.DataFrame(points["totals"])
    by_hand = np.interp(added_up(points, X), meanings.points, meanings.probability)
    assert by_hand == pytest.approx(predicted().prediction, abs=0.06)
