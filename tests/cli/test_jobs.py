"""Whole jobs, and flags that must each have a say."""

import io
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import QUICK_FIT, SMALL_SEARCH, noise, output, prose, record, run, write
from tests.conftest import ROOT


def counts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(1, 9, 30), "size": rng.integers(1, 4, 30), "bar": 2.0})
    return table.assign(y=rng.poisson(20 * table.x * table["size"]), other=rng.uniform(30, 99, 30))


@pytest.mark.parametrize("fitted", [[], ["--exposure", "size"]])
def test_no_flag_of_predict_is_idle_beside_another(fitted):
    output(
        "fit",
        write(counts()),
        "-t",
        "y",
        "--formula",
        "a*x",
        *fitted,
        "--no-validate",
        "--save",
        "m",
    )
    flags = ["--interval=0.8", "--band=confidence", "--sigma=other", "--exposure=size", "--times=3"]
    flags += ["--invert", "--signal=other", "--within=4:5", "--dilution=size", "--samples=size"]
    command = ["predict", "m", "table.csv"]
    alone = {flag: run(*command, flag) for flag in flags}
    for pair in combinations(flags, 2):
        both = run(*command, *pair)
        assert both.status or all(both.out != alone[flag].out for flag in pair), pair


@pytest.mark.parametrize(
    "flag",
    [
        "--columns=x",
        "--generations=3",
        "--time=9",
        "--always-include=x",
        "--by=size",
        "--pool",
        "--band=confidence",
        "--folds=3",
    ],
)
def test_a_flag_that_a_given_formula_would_ignore_is_refused(flag):
    status, _, error = run(
        "fit", write(counts()), "-t", "y", "--formula", "a*x", "--no-validate", flag
    )
    assert status and flag.partition("=")[0] in error


def test_a_repeated_identifier_is_the_groups():
    table = noise(10, 3).loc[np.arange(60) // 6].reset_index(names="patient_id")
    table["y"] = table.pop("x2") + 0.1 * noise(60, 1, seed=1).x0
    result = record("fit", write(table), "-t", "y", *QUICK_FIT)
    assert not result["found"] and any("is used as --groups" in note for note in result["notes"])


def test_a_chosen_formula_has_its_own_held_out_error():
    words = ["fit", write(counts()), "-t", "y", "--formula", "a*x*size", "--formula", "b*x"]
    own = record(*words[:4], *words[6:])["validation"]["error"]
    assert record(*words, "--choose", 1)["validation"]["error"] == pytest.approx(own)
    found = record(*words[:4], *SMALL_SEARCH, "--folds", 2, "--choose", 1)
    assert found["validation"] and any("found on all rows" in note for note in found["notes"])


def test_data_sets_side_by_side_are_compared_and_drawn():
    x = np.geomspace(0.1, 100, 10)
    table = {
        "x": x,
        "A": 9 * x / (1 + x) + 0.1 * np.sin(7 * x),
        "B": 9 * x / (5 + x) + 0.1 * np.cos(9 * x),
    }
    table["B"][3] = np.nan
    words = ["--formula", "v*x/(k[dataset] + x)", "--formula", "v*x/(k + x)", "--figure", "f.svg"]
    result = record(
        "fit", write(table), "-t", "A", "-t", "B", *words, "--derive", "k[B]/k[A]", "--no-validate"
    )
    assert result["rows_used"] == 19 and result["candidates"][0]["p_value"] < 1e-6
    assert result["derived"]["k[B]/k[A]"]["value"] == pytest.approx(5, rel=0.1)
    assert "dataset = B</text>" in Path("f.svg").read_text("utf-8")


def test_dead_out_of_total():
    table = {"dose": [1, 2, 4, 8, 16], "dead": [1, 4, 10, 16, 19], "n": 20}
    words = ["-t", "dead", "--trials", "n", "--formula", "1/(1 + (ld50/dose)^h)", "--no-validate"]
    assert record("fit", write(table), *words)["constants"]["ld50"]["value"] == pytest.approx(4)
    assert "Row 6 has 19 successes in 18" in run("fit", write(table | {"n": 18}), *words).err


def test_a_cohort_with_blanks_is_fitted_predicted_and_evaluated():
    table = noise(300, 3)
    table["ill"] = np.where(table.x0 + table.x1 + table.pop("x2") > 1, "no", "yes")
    table.loc[::4, "x0"] = np.nan
    summary = output(
        "fit", write(table[:150]), "-t", "ill", "--positive", "no", *QUICK_FIT, "--save", "m"
    )
    assert "Fitted on 150 rows" in prose(summary)
    rows = pd.read_csv(io.StringIO(output("predict", "m", write(table[150:]), "--interval", 0.9)))
    assert rows.prediction.notna().all() and rows.flag[rows.x0.isna()].str.contains("blank").all()
    scores = record("evaluate", "m", "table.csv", "--figure", "f.png")
    assert scores["brier_score"] == pytest.approx(
        np.mean((rows.prediction - (rows.ill == "no")) ** 2)
    )
    assert Path("f.png").stat().st_size > 1000


def test_details_wait_behind_a_flag_and_a_fold_and_pictures_lead_the_page():
    words = "fit", ROOT / "examples/trial.csv", "-t", "months", "--event", "status", *QUICK_FIT
    assert "\nAlternatives\n" in output(*words, "--details")
    brief = output(*words, "--strata", "arm", "--report", "page.html")
    assert "\nAlternatives\n" not in brief and "--details adds:" in brief
    page = Path("page.html").read_text("utf-8")
    assert page.index("<img") < page.index("<table") < page.index("<summary><h2>Alternatives")
