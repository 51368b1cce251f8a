import io
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from fewterms import Expression, GPSRMRegressor, vc_bound
from tests.cli.commands import (
    QUICK_FIT,
    SMALL_SEARCH,
    noise,
    output,
    prose,
    ratio_table,
    record,
    run,
    write,
)


def test_the_printed_formula_has_the_reported_error(ratios):
    result, table = record("fit", ratios, "--target", "y", *QUICK_FIT), ratio_table()
    assert (result["variables"], result["rows_used"]) == (["a", "b"], 30)
    misses = Expression.parse(result["formula"]).evaluate(table) - table.y
    assert result["training_error"] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-9)
    assert f"y = {result['short_formula']}\n" in output("fit", ratios, "-t", "y", *QUICK_FIT)


def test_gpsrm_prints_the_estimators_formula_error_dimension_and_bound(ratios):
    table = ratio_table()
    model = GPSRMRegressor(population_size=200, generations=10, random_state=3)
    model.fit(table.drop(columns="y"), table.y)
    text = output("fit", ratios, "-t", "y", "--method", "gpsrm", "--seed", 3, *QUICK_FIT)
    assert f"y = {model.expression_}\n" in text
    assert f"Training error (RMSE): {model.error_:.4g}\n" in text
    assert f"Measured VC dimension: {model.vc_dimension_:.3g}\n" in text
    assert f"Bound on the RMSE: {vc_bound(model.error_, model.vc_dimension_, 30):.4g}\n" in text


def test_the_recorded_command_repeats_the_run(ratios):
    first = record("fit", ratios, "-t", "y", "--guess", "A*a / b", "--operators=+,*,/", *QUICK_FIT)
    assert record(*shlex.split(first["command"])[1:-1]) == first


def test_standard_input_gives_the_files_result(ratios, monkeypatch):
    european = Path(ratios).read_text().replace(",", ";").replace(".", ",").encode("utf-16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(european)))
    piped, saved = (record("fit", source, "-t", "y", *QUICK_FIT) for source in ("-", ratios))
    assert piped["formula"] == saved["formula"]


def test_error_bars_weight_the_fit_and_are_never_a_predictor():
    x = np.geomspace(1, 1e3, 30)
    bars = 0.05 * 5 * x**-0.7
    table = write({"x": x, "s": bars, "y": np.random.default_rng(0).normal(5 * x**-0.7, bars)})
    result = record("fit", table, "-t", "y", "--sigma", "s", "--guess", "a*x**b", *QUICK_FIT)
    exponent = result["guesses"]["a*x**b"]["b"]
    assert abs(exponent["value"] + 0.7) < 3 * exponent["standard_error"] < 0.02
    assert 0.4 < result["reduced_chi_square"] < 1.7
    assert list(result["importances"]) == ["x"]


def test_counts_get_a_formula_that_is_judged_as_counts():
    rng = np.random.default_rng(0)
    dose, idle = rng.uniform(0, 4, (2, 80))
    table = write({"dose": dose, "idle": idle, "n": rng.poisson(40 * np.exp(-0.9 * dose))})
    words = ["fit", table, "-t", "n", "--family", "poisson", *SMALL_SEARCH, "--folds", 2]
    result = record(*words, "--report", "counts.html")
    assert (result["family"], result["variables"]) == ("poisson", ["dose"])
    means = Expression.parse(result["formula"]).evaluate({"dose": [0.5, 2.0, 3.5]})
    assert means == pytest.approx(40 * np.exp(-0.9 * np.array([0.5, 2.0, 3.5])), rel=0.25)
    assert result["validation"]["metric"] == "Poisson deviance"
    assert 0.6 < result["validation"]["error"] < 1.6
    page = Path("counts.html").read_text("utf-8")
    assert "Family: poisson" in page and " wide</p>" in page


@pytest.mark.parametrize("command", ["fit", "select"])
def test_a_value_that_the_family_rules_out_is_named_by_its_row_in_the_file(command):
    table = write({"x": [3, 1, 4, 1, 5, 9], "n": [2, 7, -1, 8, 2, 8]})
    status, _, err = run(command, table, "-t", "n", "--family", "poisson")
    assert status == 1 and "'n' is -1 in row 4." in err


def test_a_poor_guess_is_compared_with_the_winner(ratios):
    text = prose(output("fit", ratios, "-t", "y", "--guess", "p*a + q", *QUICK_FIT))
    assert "Your guess, p*a + q, does worse" in text
    assert "Constants of the guess p*a + q" in text


@pytest.mark.parametrize("spread", [0, 1])
def test_when_nothing_beats_the_mean_it_is_said_in_words(spread):
    table = write(noise(30, 5).assign(y=7 + spread * noise(30, 1, seed=1).x0))
    text = prose(output("fit", table, "-t", "y", *SMALL_SEARCH, "--folds", 2, "--save", "m.json"))
    assert "Nothing reliable found" in text
    assert "no better than predicting the mean" in text
    assert record("predict", "m.json", table)["predictions"] == pytest.approx([7] * 30, abs=0.5)


def test_a_categorical_input_enters_the_formula():
    rng = np.random.default_rng(0)
    x, state = rng.uniform(1, 5, 40), rng.choice(["plain", "treated"], 40)
    table = write({"x": x, "state": state, "y": rng.normal(2 * x + 5 * (state == "treated"), 0.1)})
    result = record("fit", table, "-t", "y", *QUICK_FIT)
    assert result["variables"] == ["x", "state"]
    assert result["training_error"] < 0.15


def test_scattered_blanks_are_accounted_for():
    full = noise(100, 20)
    table = full.mask(np.random.default_rng(1).random(full.shape) < 0.05)
    path = write(table.assign(y=3 * full.x4**2 + 0.1 * noise(100, 1, seed=2).x0))
    result = record("fit", path, "-t", "y", *QUICK_FIT)
    assert (result["variables"], result["rows_used"]) == (["x4"], 100)
    assert result["filled_blanks"]["x4"] == table.x4.isna().sum() == 3
    complete = record("fit", path, "-t", "y", "--complete-rows", *QUICK_FIT)
    assert (complete["rows_used"], complete["filled_blanks"]) == (len(table.dropna()), {})


def test_a_copy_of_the_target_and_a_spare_sensor_are_named():
    table = ratio_table()
    table = table.assign(leak=1.8 * table.y + 32, spare=table.b + 0.1 * noise(30, 1).x0)
    text = prose(output("fit", write(table), "-t", "y", *QUICK_FIT))
    assert "Column 'leak': a probable copy of the target" in text
    assert "b is nearly duplicated by spare" in text


def test_a_run_that_the_time_limit_ends_is_marked(ratios):
    result = record("fit", ratios, "-t", "y", "--generations", 100_000, "--time", 0.5)
    assert (result["stopped"], result["repeatable"], result["validation"]) == ("time", False, None)
    assert "--time" in result["not_validated"]
