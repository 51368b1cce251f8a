import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewterms
from tests.cli.commands import QUICK_FIT, QUICK_SELECT, output, ratio_table, record, run, write


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    table = write(ratio_table(), folder / "table.csv")
    output("fit", table, "-t", "y", "--save", folder / "model.json", *QUICK_FIT)
    return folder / "model.json"


def predicted(*words):
    return pd.read_csv(io.StringIO(output("predict", *words)))


def test_columns_are_matched_by_name_and_unused_ones_are_not_needed(model):
    table = ratio_table()
    expected = fewterms.load(model).predict(table.drop(columns="y"))
    rows = predicted(model, write(table[["b", "a"]].assign(remark="kept")))
    assert list(rows) == ["b", "a", "remark", "prediction", "flag"]
    assert rows.prediction.tolist() == pytest.approx(expected, rel=1e-12)
    assert rows.flag.isna().all()


def test_doubtful_rows_are_flagged_and_get_no_invented_number(model):
    Path("new.csv").write_text("a,b,idle\n2,2,\n50,2,1\n,2,1\n2,<1,1\n2,0,1\n")
    result = record("predict", model, "new.csv", "--interval", "90%")
    assert result["predictions"][:2] == pytest.approx([7, 175], rel=0.02)
    assert result["predictions"][3:] == result["lower"][3:] == [None] * 2
    assert result["lower"][2] < 7 * 2 / 2 and result["upper"][2] > 7 * 4 / 2  # a may be 1 to 5
    assert result["lower"][0] < 7 < result["upper"][0]
    assert result["outside_range"] == [False, True, False, False, True]
    causes = [
        "a is outside the training range",
        "a is blank",
        "b could not be read",
        "is undefined",
    ]
    assert result["flags"][0] == "" and all(map(str.__contains__, result["flags"][1:], causes))
    warnings = run("predict", model, "new.csv").err
    assert "4 rows of 5 flagged" in warnings and "'<1' (row 5, column 'b')" in warnings


def test_a_missing_column_is_an_error(model):
    status, out, err = run("predict", model, write({"a": [1, 2], "c": [3, 4]}))
    assert (status, out) == (1, "") and "There is no column 'b'" in err


def test_an_unseen_level_is_flagged():
    site = np.resize(["north", "north", "south", "east"], 40)
    y = 3.0 * (site == "south") + np.random.default_rng(0).normal(0, 0.1, 40)
    output("select", write({"site": site, "y": y}), "-t", "y", "--save", "m.json", *QUICK_SELECT)
    rows = predicted("m.json", write({"site": ["South", "north", "moon"]}))
    assert rows.prediction.tolist() == pytest.approx([3, 0, 0], abs=0.1)
    assert rows.flag.fillna("").tolist() == ["", "", "site has a new level, taken as north"]


def test_export_gives_the_same_numbers_as_predict(model, ratios):
    output("export", model, "--format", "python", "--output", "formula.py")
    output("predict", model, ratios, "--output", "predictions.tsv")
    namespace = {}
    exec(Path("formula.py").read_text("utf-8"), namespace)
    exported = namespace["predict"](ratio_table().drop(columns="y").to_numpy())
    written = pd.read_csv("predictions.tsv", sep="\t").prediction.to_numpy()
    assert exported == pytest.approx(written, rel=1e-9)
    excel = record("export", model, "--format", "excel")["formula"]
    assert "A2" in excel and "B2" in excel and "C2" not in excel
