import csv
import io

import numpy as np
import pandas as pd
import pytest

from fewterms._tables.choices import Choices
from fewterms._tables.dataset import build_dataset
from fewterms._tables.writing import format_table
from tests.tables.files import read, reasons

ROWS = 40


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    return pd.DataFrame({"x": x, "z": rng.normal(size=ROWS), "y": x + rng.normal(0, 0.3, ROWS)})


def build(tmp_path, frame, index=False, target="y", **choices):
    return build_dataset(read(tmp_path, frame.to_csv(index=index)), Choices(target, **choices))


def left_out(dataset):
    return {c.name: c.reason.split(";")[0] for c in dataset.columns if c.role == "left out"}


def test_each_column_appears_once_with_its_status(tmp_path, frame):
    counter = np.arange(ROWS)
    frame = frame.assign(
        patient_id=counter + 100,
        code=[f"S-{number}" for number in counter],
        day=pd.date_range("2024-01-01", periods=ROWS),
        date=45000 + counter,
        fixed=7,
        mass=[f"{number} ± 0.1" for number in counter],
        nothing=np.nan,
        sparse=np.where(counter < 5, counter, np.nan),
        site=np.where(counter % 2, "north", "south"),
        dose=counter,
        leak=2 * frame.y + 1,
    )
    dataset = build(tmp_path, frame, index=True, ignore=("z",))
    assert [column.name for column in dataset.columns] == ["column 1", *frame]
    assert list(dataset.X) == ["x", "site", "dose"]
    assert left_out(dataset) == {
        "column 1": "a saved index",
        "z": "named in --ignore",
        "patient_id": "an identifier",
        "code": "an identifier or free text",
        "day": "dates or times",
        "date": "dates or times",
        "fixed": "constant",
        "mass": "numbers mixed with text or with differing units, such as '0 ± 0.1'",
        "nothing": "no values",
        "sparse": "more than half blank",
        "leak": "a probable copy of the target",
    }


@pytest.mark.parametrize("name", ["atomic number", "refractive index", "NO", "acid", "n", "time"])
def test_a_quantity_that_counts_upward_is_not_an_identifier(tmp_path, frame, name):
    assert name in build(tmp_path, frame.assign(**{name: np.arange(ROWS)})).X


def test_the_user_overrules_a_suspicion(tmp_path, frame):
    frame = frame.assign(id=np.arange(ROWS), leak=frame.y)
    assert list(build(tmp_path, frame, include=("id,leak",)).X) == ["x", "z", "id", "leak"]
    assert list(build(tmp_path, frame, only=("z", "id")).X) == ["z", "id"]


def test_an_exact_line_in_the_only_related_column_is_kept_and_named(tmp_path, frame):
    dataset = build(tmp_path, frame.assign(y=2 * frame.x + 1))
    assert "x" in dataset.X
    assert "'x' is a probable copy of the target" in dataset.notes[0]


def test_rows_without_a_target_or_an_error_bar_are_left_out(tmp_path, frame):
    frame = frame.assign(s=0.1).astype(object)
    frame.loc[0, "y"], frame.loc[1, "y"], frame.loc[2, "s"] = "", "<0.01", 0
    frame.loc[3, "x"] = "#DIV/0!"
    dataset = build(tmp_path, frame, sigma="s")
    assert reasons(dataset) == {
        "no value for 'y'": (2, 3),
        "the error bar 's' is not above zero": (4,),
    }
    assert dataset.unread_cells == ((3, "y", "<0.01"), (5, "x", "#DIV/0!"))
    assert list(dataset.X) == ["x", "z"]
    assert len(dataset.X) == len(dataset.y) == len(dataset.sigma) == ROWS - 3
    assert dataset.X["x"].isna().tolist()[:2] == [True, False]


def test_numbers_can_be_declared_categories(tmp_path, frame):
    dataset = build(tmp_path, frame.assign(line=np.arange(ROWS) % 3), categorical=("line",))
    assert set(dataset.X["line"]) == {"0", "1", "2"}


def test_a_suspected_code_for_a_blank_is_pointed_out(tmp_path, frame):
    frame.loc[5, "z"] = -999
    assert "--missing=-999" in build(tmp_path, frame).notes[0]


def test_a_name_with_a_comma_is_one_name(tmp_path, frame):
    assert list(build(tmp_path, frame.assign(**{"x,z": frame.z}), ignore=("x,z",)).X) == ["x", "z"]


@pytest.mark.parametrize(
    ("change", "choices", "message"),
    [
        ({"volume": 1}, {"target": "volme"}, "no column 'volme'. Did you mean 'volume'"),
        ({}, {"ignore": ("pressure",)}, "The columns are 'x', 'z', 'y'"),
        ({}, {"sigma": "y"}, "both the target and the error bars"),
        ({"y": list("abcd") * 10}, {}, "numbers or two classes, but it holds 4"),
        ({"y": [1, 2] + [None] * 38}, {}, r"Too few rows: 2 can be used \(38 left out"),
        ({"x": 1, "z": 2}, {}, r"no column to explain.*'x' \(constant\)"),
    ],
)
def test_errors_name_the_cause(tmp_path, frame, change, choices, message):
    with pytest.raises(ValueError, match=message):
        build(tmp_path, frame.assign(**change), **choices)


def test_a_written_table_holds_no_formula():
    cells = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "-1.5e-7", "a;=1", "plain"]
    text = format_table([cells])
    assert next(csv.reader(io.StringIO(text))) == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert '"a;=1"' in text


@pytest.mark.parametrize(
    ("target", "name", "is_input"),
    [
        ("rate", "rate_error", False),
        ("Rate (mol/s)", "SD rate (mol/s)", False),
        ("rate", "sigma", True),
        ("rate", "temp_error", True),
        ("do", "dose", True),
    ],
)
def test_the_targets_error_bars_are_not_an_input(tmp_path, frame, target, name, is_input):
    frame = frame.assign(**{name: frame.y.abs() / 10}).rename(columns={"y": target})
    assert (name in build(tmp_path, frame, target=target).X) == is_input
