import io

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import QUICK_FIT, SMALL_SEARCH, output, prose, record, run, write

CURVE = ["--target", "signal", "--formula", "logistic4(dose)", "--no-validate"]


def standards():
    dose = np.repeat([0, 1, 2, 4, 8, 16, 32, 64], 3)
    noise = np.random.default_rng(0).normal(0, 0.02, len(dose))
    return write({"well": range(24), "dose": dose, "signal": 2 * dose / (6 + dose) + noise})


def subjects():
    rng, t = np.random.default_rng(0), np.tile([0, 1, 2, 4, 6.0], 14)
    subject = np.repeat(range(1, 15), 5)
    level = rng.normal(10, 2, 15)[subject] * np.exp(-0.3 * t) + rng.normal(0, 0.1, 70)
    return write({"patient id": subject, "t": t, "level": level})


def test_a_named_curve_is_written_out_with_intervals_and_derived_quantities():
    flags = ["--bounds", "initial=0", "--derive", "ec90 = ec50*9^(1/hill)", "--level", "95%"]
    found = record("fit", standards(), *CURVE, *flags)
    assert found["method"] == "formula"
    assert list(found["constants"]) == ["final", "ec50", "hill"]
    ec50, ec90 = found["constants"]["ec50"], found["derived"]["ec90"]
    assert 5 < ec50["lower"] < ec50["value"] < ec50["upper"] < 7.5
    assert 45 < ec90["lower"] < ec90["value"] < ec90["upper"] < 80
    text = output("fit", standards(), *CURVE, *flags)
    assert "(1 + (dose/" in text
    assert "95% interval" in text
    assert "'well': not in the formula" in text


def test_a_candidate_is_chosen_in_the_run_or_from_the_saved_model():
    both = ["fit", standards(), *CURVE, "--formula", "a*f(dose)", "--function", "f(x) = sqrt(x)"]
    second = record(*both, "--choose", 1)
    assert list(second["constants"]) == ["a"]
    assert "Comparison" in output(*both, "--save", "model.json")
    assert output("export", "model.json", "--choose", 1).strip() == second["formula"]
    predicted = record("predict", "model.json", write({"dose": [4]}, "new.csv"), "--choose", 1)
    assert predicted["predictions"] == [pytest.approx(2 * second["constants"]["a"]["value"])]
    assert "past the last candidate, which is 1" in run("export", "model.json", "--choose", 2).err
    derived = record("export", "model.json", "--choose", 1, "--derive", "a")["derived"]
    assert derived["a"] == pytest.approx(second["constants"]["a"])


def test_unknowns_are_read_from_a_saved_curve_and_each_failure_is_flagged():
    output("fit", standards(), *CURVE, "--save", "model.json")
    unknowns = write({"well": list("abcd"), "signal": [1.0, 5.0, None, 0.5]}, "new.csv")
    rows = pd.read_csv(io.StringIO(output("predict", "model.json", unknowns, "--invert")))
    assert list(rows) == ["well", "signal", "dose", "lower", "upper", "flag"]
    assert (rows["lower"][[0, 3]] < [6, 2]).all()
    assert (rows["upper"][[0, 3]] > [6, 2]).all()
    assert rows["dose"][[1, 2]].isna().all()
    assert "outside the curve's range" in rows["flag"][1]
    assert rows["flag"][2] == "signal is blank"


def test_a_peak_has_an_optimum_and_cannot_be_inverted_whole():
    x = np.linspace(0, 10, 25)
    table = write({"x": x, "y": 9 - (x - 4) ** 2 + np.random.default_rng(0).normal(0, 1, 25)})
    flags = ["--formula", "top - b*(x - best)^2", "--no-validate", "--save", "model.json"]
    found = record("fit", table, "--target", "y", *flags)
    [optimum], best = found["optimum"], found["constants"]["best"]
    assert (optimum["kind"], optimum["at"]["x"]) == ("maximum", pytest.approx(best["value"], 1e-4))
    assert optimum["intervals"]["x"] == pytest.approx([best["lower"], best["upper"]], abs=0.01)
    inverting = ["predict", "model.json", write({"y": [5]}, "new.csv"), "--invert"]
    assert "not monotone" in run(*inverting).err
    assert "--within" in run(*inverting).err
    assert record(*inverting, "--within", "4.2:10")["values"] == [pytest.approx(6, abs=0.2)]
    assert record("fit", standards(), *CURVE)["optimum"] == []


def test_the_next_measurement_lies_in_the_gap_between_the_rows():
    x = np.repeat([0, 10.0], 6)
    table = write({"x": x, "y": x + np.random.default_rng(0).normal(0, 0.1, 12)})
    formulas = ["--formula", "a*x", "--formula", "a*x^2", "--no-validate"]
    telling = record("fit", table, "--target", "y", *formulas)["next_measurement"]
    assert telling["at"]["x"] == pytest.approx(5, abs=0.5)
    assert sorted(telling["predictions"]) == pytest.approx([2.5, 5], abs=0.5)


def test_groups_get_a_table_a_test_and_a_report(tmp_path):
    flags = ["--target", "level", "--formula", "top[patient id]*exp(-k*t)", "--save", "model.json"]
    text = prose(
        output("fit", subjects(), *flags, "--derive", "top[patient id]/k", "--report", "r.html")
    )
    assert "level = top[patient id]*exp(-0." in text
    assert "top differs between the groups (p < 0.0001)" in text
    assert "top[patient id]/k for 14" in text
    assert "Constants for each patient id" in (tmp_path / "r.html").read_text(encoding="utf-8")
    found = record("fit", subjects(), *flags, "--groups", "patient id")
    assert found["validation"]["error"] > 0.5
    new = record("predict", "model.json", write({"patient id": [3, 77], "t": 0}, "new.csv"))
    assert new["predictions"] == [found["constants"][name]["value"] for name in ("top[3]", "top")]
    assert "new group" in new["flags"][1]


def test_a_search_keeps_its_result_when_a_derived_quantity_is_mistyped():
    found = record("fit", standards(), "--target", "signal", *QUICK_FIT, "--derive", "1/k")
    assert found["found"]
    assert any("'k' is none of the formula's constants" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bounds", "hill=3:1"], "--bounds leaves hill no value"),
        (["--bounds", "hill=0:,ec50=1"], "once for each constant"),
        (["--start", "hill=1", "--start", "hill=2"], "names 'hill' twice"),
        (["--start", "hil=1"], "Did you mean 'hill'"),
        (["--formula", "a*Dose + b*dose"], "'Dose' would be fitted as a constant"),
        (["--formula", "a*signal"], "'signal' is the target"),
        (["--formula", "a[signal]*dose"], "signal"),
        (["--generations", 3], "--generations is for a search"),
        (["--derive", "1/k"], "'k' is none"),
    ],
)
def test_a_mistake_is_named(flags, message):
    status, _, error = run("fit", standards(), *CURVE, *flags)
    assert status
    assert message in error


def test_by_finds_one_form_for_all_subjects_and_can_hold_whole_subjects_out():
    words = ["fit", subjects(), "-t", "level", "--by", "Patient ID", *SMALL_SEARCH]
    found = record(*words, "--groups", "patient id", "--folds", "2")
    assert found["groups"] and found["validation"]["beats_mean"]
    assert any("for a new patient id" in note for note in found["notes"])


def test_a_template_reads_only_its_own_columns():
    x, z = np.random.default_rng(0).uniform(1, 5, (2, 40))
    table = write(pd.DataFrame({"x": x, "z": z, "idle": z[::-1], "y": x**2 / z}))
    summary = output("fit", table, "-t", "y", "--template", "f(x)/z", *QUICK_FIT)
    assert "x**2/z" in summary and "not in the template" in summary
