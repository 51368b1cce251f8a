import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fewterms
from tests.cli.commands import (
    QUICK_SELECT,
    SMALL_SEARCH,
    noise,
    output,
    prose,
    record,
    run,
    write,
)


@pytest.mark.parametrize(
    "method",
    [
        "ensemble",
        "pst2e",
        "stability",
        "pga",
        "pboostga",
        "bolasso",
        "random-lasso",
        "bagged-stepwise",
    ],
)
def test_each_method_ranks_every_column(method):
    X = noise(80, 8)
    table = write(X.assign(y=2 * X.x1 - 2 * X.x5 + noise(80, 1, seed=1).x0))
    result = record("select", table, "-t", "y", "--method", method, "--no-validate")
    assert {"x1", "x5"} <= set(result["selected"]) < set(X)
    assert sorted(result["importances"]) == list(X)


@pytest.mark.parametrize(("flags", "event"), [([], "well"), (["--positive", "ill"], "ill")])
def test_odds_ratios_are_for_the_named_class(flags, event):
    X = noise(150, 3)
    y = np.where(X.x0 + noise(150, 1, seed=1).x0 > 0, "ill", "well")
    result = record("select", write(X.assign(state=y)), "-t", "state", *flags, *QUICK_SELECT)
    reference = sm.Logit(y == event, sm.add_constant(X.x0)).fit(disp=False)
    assert result["predicts"] == f"P(state = {event})"
    assert result["coefficients"][1]["odds_ratio"] == pytest.approx(np.exp(reference.params.x0))


def test_a_forced_category_keeps_all_its_levels():
    X = noise(60, 3).assign(site=np.resize(["north", "south", "east", "west"], 60))
    table = write(X.assign(y=X.x0 + 0.3 * noise(60, 1, seed=1).x0))
    result = record("select", table, "-t", "y", "--always-include", "Site", *QUICK_SELECT)
    assert (result["forced"], set(result["selected"])) == (["site"], {"site", "x0"})
    assert [row["reference"] for row in result["coefficients"]].count("east") == 3


def test_each_column_appears_once_with_its_status():
    X = noise(40, 2)
    extras = {
        "ID": range(1, 41),
        "date": pd.date_range("2024-01-01", periods=40),
        "remark": [f"note {n}" for n in range(40)],
        "fixed": 0,
        "rare": np.arange(40) == 3,
    }
    y = X.x0 + noise(40, 1, seed=1).x0 > 0
    table = write(X.assign(**extras, y=y))
    result = record("select", table, "-t", "y", "--ignore", "x1", "--members", 20)
    assert [(column["name"], column["role"]) for column in result["columns"]] == [
        ("x0", "input"),
        *((name, "left out") for name in ("x1", "ID", "date", "remark", "fixed")),
        ("rare", "input"),
        ("y", "target"),
    ]
    assert all(column["reason"] for column in result["columns"])
    assert result["validation"]["auc"] > 0.7


def test_with_nothing_selected_there_is_no_odds_ratio():
    table = write(noise(60, 3).assign(y=np.resize(["no", "yes"], 60)))
    text = output("select", table, "-t", "y", *QUICK_SELECT)
    assert "Nothing reliable found" in text and "odds ratio" not in text


def test_separation_is_named():
    table = write({"exposed": [1] * 10 + [0] * 40, "event": [1] * 20 + [0] * 30})
    result = record("select", table, "-t", "event", *QUICK_SELECT)
    assert result["separated"] == ["exposed"]
    assert result["coefficients"][1]["odds_ratio"] == pytest.approx(61, rel=1e-4)


@pytest.mark.parametrize("command", [["select", "--members", 20], ["fit", *SMALL_SEARCH]])
def test_repeated_subjects_give_no_claim_of_skill(command):
    subjects = noise(20, 7, seed=4).rename(columns={"x6": "y"})
    rows = subjects.loc[subjects.index.repeat(5)].reset_index(names="subject")
    rows.iloc[:, 1:] += 0.01 * noise(100, 7).to_numpy()
    text = prose(output(*command, write(rows), "-t", "y", "--groups", "subject", "--folds", 3))
    assert "Nothing reliable found" in text
    assert "better than predicting the mean" in text
    assert "each 'subject' kept together" in text


def outcomes(rows=150):
    rng, X = np.random.default_rng(0), noise(rows, 4, seed=3)
    grades = np.digitize(rng.logistic(2 * X.x1), [-1, 1])
    times, ends = rng.exponential(np.exp(-X.x1)), rng.exponential(3, rows)
    years, level = rng.uniform(1, 9, rows), rng.normal(5 + X.x1)
    return {
        "multinomial": (X.assign(y=np.take(["low", "mid", "high"], grades)), []),
        "ordinal": (
            X.assign(y=np.take(["low", "mid", "high"], grades)),
            ["--order", "low,mid,high"],
        ),
        "poisson": (
            X.assign(y=rng.poisson(years * np.exp(X.x1)), years=years),
            ["--exposure", "years"],
        ),
        "cox": (X.assign(y=np.minimum(times, ends), died=times < ends), ["--event", "died"]),
        "gaussian": (X.assign(y=[f"{v:.2f}" if v > 4.5 else "<4.5" for v in level]), []),
    }


@pytest.mark.parametrize("family", outcomes())
def test_every_kind_of_outcome_is_selected_for_validated_and_predicted(family):
    frame, flags = outcomes()[family]
    table, more = write(frame), ["--folds", 2, "--members", 8, "--save", "model.json"]
    result = record("select", table, "-t", "y", *flags, *more)
    assert (result["family"], result["selected"], result["rows_used"]) == (family, ["x1"], 150)
    validation = result["validation"]
    assert validation["beats_mean"] and validation["alternatives"]["averaged"]["beats_mean"]
    assert len(record("predict", "model.json", table)["predictions"]) == 150
    if family == "cox":
        lasting = record("predict", "model.json", table, "--times", 1)["survival at 1"]
        assert lasting == pytest.approx(np.exp(-np.exp(frame.x1)).tolist(), abs=0.1)
    if family != "multinomial":
        slope = 2 if family == "ordinal" else 1
        assert result["coefficients"][-1]["coefficient"] == pytest.approx(slope, rel=0.25)


def test_the_two_refits_trade_places_in_the_validation():
    X = noise(60, 5)
    table = write(X.assign(y=X.x0 + 0.3 * X.x1 + noise(60, 1, seed=1).x0))
    words = ["select", table, "-t", "y", "--folds", 3, "--members", 8]
    ordinary, averaged = (record(*words, "--refit", name) for name in ("ordinary", "averaged"))
    assert averaged["formula"] == ordinary["averaged_formula"] != ordinary["formula"]
    first, second = ordinary["validation"], averaged["validation"]
    assert first["alternatives"]["averaged"]["error"] == second["error"]
    assert second["alternatives"]["ordinary"]["error"] == first["error"] != second["error"]
    assert "with --refit averaged" in output(*words)


def test_a_target_of_codes_gets_a_note_that_names_the_flag():
    table = write(noise(60, 3).assign(y=np.resize([1, 2, 3], 60)))
    assert "--family multinomial" in prose(output("select", table, "-t", "y", *QUICK_SELECT))


def test_a_published_ensembles_own_setting_has_a_flag():
    words = ["select", write(noise(40, 5)), "-t", "x0", *QUICK_SELECT, "--save", "model.json"]
    output(*words, "--method", "pst2e", "--kappa", 2, "--keep", 1, "--prune-by", "size")
    saved = fewterms.load("model.json")
    assert (saved.kappa, saved.keep, saved.prune_by) == (2, 1, "size")
    assert "--kappa does not apply to --method ensemble" in run(*words, "--kappa", 2).err


def test_a_formula_for_several_classes_says_what_it_gives():
    X = noise(150, 2)
    grades = np.digitize(X["x0"] + noise(150, 1, seed=1)["x0"], [-1, 1])
    words = ["select", write(X.assign(y=np.take(list("abc"), grades))), "-t", "y", *QUICK_SELECT]
    assert all(f"P(y = {label}) = 1/(1 + " in output(*words) for label in "abc")
    assert "relative odds of a higher y = exp(" in output(*words, "--order", "a,b,c")
