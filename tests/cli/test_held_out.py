"""Held-out figures for rows that are wild, repeated or unevenly precise."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import noise, output, record, write

LINE = ["--formula", "a + b*x"]


def fit(table, *flags):
    return ["fit", write(table), "-t", "y", *flags]


def line(rows=30):
    x = np.linspace(1, 10, rows)
    return pd.DataFrame({"x": x, "y": 2 * x + 0.1 * noise(rows, 1).x0})


def test_error_bars_give_figures_in_the_targets_unit_and_in_bars():
    x = np.linspace(-10, 7, 40)
    table = pd.DataFrame({"x": x, "y": np.exp(x) * (1 + 0.02 * noise(40, 1).x0)})
    words = fit(table.assign(bar=0.02 * np.exp(x)), "--sigma", "bar", "--formula", "a*exp(b*x)")
    result = record(*words)["validation"]
    assert result["metric"] == "weighted RMSE" and result["error"] < 1e-4
    assert 1 < result["other_errors"]["RMSE"][0] < 20
    assert result["other_errors"]["RMSE in error bars"][0] == pytest.approx(0.9, abs=0.2)
    assert "weighted RMSE" not in output(*words)


def test_a_wild_value_is_scored_but_does_not_decide_the_verdict():
    table = line()
    table.loc[7, "y"] = 9.9e37
    result = record(*fit(table, "--formula", "b*x", "--family", "student"))["validation"]
    assert result["rows"] == 30 and result["error"] > 1e36
    own, _, mean = result["other_errors"]["median miss"]
    assert result["beats_mean"] and own < 0.2 < 1 < mean < 10


def test_a_least_squares_fit_answers_for_a_wild_value():
    table = line()
    table.loc[7, "y"] = 1e5
    result = record(*fit(table, *LINE))["validation"]
    assert result["error"] > 1e4


def test_relative_errors_are_judged_as_such():
    x = np.exp(2 * noise(40, 1, seed=1).x0)
    table = pd.DataFrame({"x": x, "y": x * np.exp(0.7 * noise(40, 1).x0)})
    result = record(*fit(table, "--formula", "a*x**b", "--family", "lognormal"))["validation"]
    assert result["beats_mean"] and 20 < result["other_errors"]["median miss in %"][0] < 70


def test_pasted_duplicates_do_not_lower_the_held_out_error():
    table = noise(12, 7).rename(columns={"x6": "y"})
    flexible = ["--formula", "c + " + " + ".join(f"b{k}*x{k}" for k in range(6))]
    result = record(*fit(pd.concat([table] * 5), *flexible))["validation"]
    assert result["repeats_kept_together"] and result["error"] > result["mean_error"]


def test_a_few_settings_are_not_held_out_whole():
    table = line().assign(x=np.repeat([1, 5, 9], 10))
    assert not record(*fit(table, *LINE))["validation"]["repeats_kept_together"]


def test_a_held_out_error_far_above_the_training_error_is_said_at_the_top():
    table = line(12).assign(z=[0.0] * 11 + [1.0])
    table.loc[11, "y"] += 4
    findings = record(*fit(table, "--formula", "a + b*x + c*z"))["findings"]
    assert any("times the training error" in each for each in findings)
    assert not any("training error" in each for each in record(*fit(line(), *LINE))["findings"])


@pytest.mark.parametrize(
    ("column", "flags", "is_noted"),
    [
        ({"patient": np.repeat([f"p{k}" for k in range(15)], 2)}, [], True),
        ({"mouse_id": np.arange(30) % 6}, [], True),
        ({"mouse_id": np.arange(30) % 6}, ["--groups", "mouse_id"], False),
        ({"mouse_id": np.arange(30)}, [], False),
        ({"dose": np.arange(30) % 6}, [], False),
    ],
)
def test_a_repeated_identifier_is_used_as_groups(column, flags, is_noted):
    notes = record(*fit(line().assign(**column), *LINE, "--no-validate", *flags))["notes"]
    assert any("is used as --groups" in each for each in notes) == is_noted
