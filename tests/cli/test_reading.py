"""What the reader learns of a table, on its way through a saved model to `predict`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.cli.commands import QUICK_SELECT, output, prose, record, run, write


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """y = mass in grams / 100, plus the ion's effect."""
    folder, rng = tmp_path_factory.mktemp("model"), np.random.default_rng(0)
    mass = rng.integers(100, 2000, 60)
    ion = np.resize(["none", "none", "none", "Na", "Co", "iron", "Iron"], 60)
    effects = {"none": 0, "Na": 5, "Co": 2, "iron": -1, "Iron": -1}
    y = rng.normal(mass / 100 + [effects[each] for each in ion], 0.01)
    table = write({"mass": [f"{m} g" for m in mass], "ion": ion, "y": y}, folder / "table.csv")
    output("select", table, "-t", "y", "--save", folder / "model.json", *QUICK_SELECT)
    return folder / "model.json"


def predict(model, content, *flags):
    Path("new.csv").write_text(content)
    return record("predict", model, "new.csv", *flags)


@pytest.mark.parametrize(
    "content",
    [
        "mass,ion\n1.5 kg,none\n0.2 kg,Na\n",
        "mass,ion\nkg,\n1.5,none\n0.2,Na\n",
        "mass,ion\n1.5 kg,none\n200 g,Na\n",
        "mass,ion\n1500,none\n200,Na\n",
    ],
)
def test_new_rows_are_converted_to_the_models_unit(model, content):
    assert predict(model, content)["predictions"] == pytest.approx([15, 7], abs=0.02)
    assert "'mass'" in run("predict", model, "new.csv").err


def test_a_unit_of_something_else_is_refused(model):
    Path("new.csv").write_text("mass,ion\n15 s,none\n")
    status, out, err = run("predict", model, "new.csv")
    assert (status, out) == (1, "") and "in s, which cannot be converted to the model's g" in err


def test_capitals_that_carry_meaning_make_a_new_level(model):
    result = predict(model, "mass,ion\n500,Co\n500,CO\n500,IRON\n")
    assert result["predictions"] == pytest.approx([7, 5, 4], abs=0.02)
    assert [bool(flag) for flag in result["flags"]] == [False, True, False]


def test_predict_drops_no_row(model):
    rows = ["min,200,none", "mid,500,none", "pump off,,", "a,5,5,none", "max,900,none"]
    result = predict(model, "\n".join(["name,mass,ion", *rows, "Total,1600,none"]))
    assert result["rows"] == [2, 3, 4, 5, 6, 7]
    assert result["predictions"] == pytest.approx([2, 5, None, None, 9, 16], abs=0.02)
    assert result["flags"][3] == "not a row of data (more fields than the header)"


def test_rows_can_be_named(model):
    content = "mass,ion\n" + "500,none\n" * 7
    assert predict(model, content, "--rows", "2-3,5", "--rows", "7-")["rows"] == [2, 3, 5, 7, 8]
    status, _, err = run("predict", model, "new.csv", "--rows", "5-2")
    assert status == 2 and "'5-2' is not a row or a range" in err


def test_damaged_notes_are_named_as_such(model):
    saved = json.loads(model.read_text())
    saved["notes"]["spellings"] = {"ion": ["iron"]}
    Path("damaged.json").write_text(json.dumps(saved))
    assert "is damaged" in run("export", "damaged.json").err


def test_an_export_merges_the_spellings_that_the_reader_merged(model):
    namespace = {}
    exec(output("export", model, "--format", "python"), namespace)
    rows = np.array([[500, "iron"], [500, "Iron"]], dtype=object)
    assert namespace["predict"](rows) == pytest.approx([4, 4], abs=0.02)


def test_an_export_gives_a_new_label_a_number_only_on_request(model):
    for flags, expected in (([], np.nan), (["--allow-new-levels"], 5)):
        exec(output("export", model, "--format", "python", *flags), namespace := {})
        predicted = namespace["predict"](np.array([[500, "zinc"]], dtype=object))
        assert predicted == pytest.approx([expected], abs=0.02, nan_ok=True)


@pytest.mark.parametrize(
    ("unit", "cell", "expected"),
    [("Hz", "600 rpm", 20), ("g", "250 gr", None), ("%", "45°", None), ("%", "3 dB", None)],
)
def test_new_rows_are_converted_only_beyond_doubt(unit, cell, expected):
    table = write({"x": [f"{x} {unit}" for x in (2, 5, 9, 17)], "y": [4, 10, 18, 34]})
    output("fit", table, "-t", "y", "--formula", "a*x", "--no-validate", "--save", "model.json")
    if expected:
        assert predict("model.json", f"x\n{cell}\n")["predictions"] == pytest.approx([expected])
    else:
        status, _, err = run("predict", "model.json", write({"x": [cell]}))
        assert status == 1 and f"cannot be converted to the model's {unit}" in err


def test_what_may_matter_is_said_above_the_figures():
    x = np.arange(1.0, 21)
    y = np.where(x % 4, np.sqrt(x).round(3), np.nan)
    table = write({"x": x, "dose": np.where(x < 6, x * x, np.nan), "y": y})
    top = prose(output("select", table, "-t", "y", *QUICK_SELECT).split("\n\n")[0])
    assert "Left out, though it may matter: 'dose' (more than half blank" in top
    assert "5 of 20 rows were left out (5: no value for 'y')" in top
