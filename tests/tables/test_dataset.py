import csv
import io

import numpy as np
import pandas as pd
import pytest

from fewterms._tables.dataset import build_dataset
from fewterms._tables.delimited import format_table
from fewterms._tables.names import Choices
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
        leak=1.8 * frame.y + 32,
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
    assert "'x' is a straight line in the target" in dataset.notes[0]


@pytest.mark.parametrize(
    ("doses", "slope", "noise", "digits"),
    [
        (np.arange(1.0, 31), 0.05, 5e-4, 4),
        (np.arange(1.0, 31), 0.1, 5e-4, 4),
        (np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]), 1523, 20, 0),
        (np.sqrt(np.arange(30)), 1.19, 0, 15),
    ],
)
def test_a_precise_input_is_the_answer(tmp_path, doses, slope, noise, digits):
    rng = np.random.default_rng(0)
    y = rng.normal(slope * doses, noise).round(digits)
    drift = (doses * rng.normal(1, 0.05, len(y))).round(1)
    dataset = build(tmp_path, pd.DataFrame({"conc": doses, "drift": drift, "y": y}))
    assert list(dataset.X) == ["conc", "drift"]
    assert bool(dataset.notes) == (noise == 0)


@pytest.mark.parametrize(
    ("factor", "offset", "digits"), [(1, 0, 3), (1e3, 0, 0), (1 / 0.45359237, 0, 1), (1, 273.15, 1)]
)
def test_the_target_in_other_units_is_left_out_and_said_first(
    tmp_path, frame, factor, offset, digits
):
    y = (70 + 15 * frame.y).round(3)
    dataset = build(tmp_path, frame.assign(y=y, other=(factor * y + offset).round(digits)))
    assert list(dataset.X) == ["x", "z"]
    assert "may matter: 'other' (a probable copy of the target" in dataset.notes[0]


def test_an_identifier_is_said_first_only_if_it_follows_the_target(tmp_path, frame):
    assert not build(tmp_path, frame.assign(trial=range(ROWS))).notes
    (note,) = build(tmp_path, frame.sort_values("y").assign(trial=range(ROWS))).notes
    assert "may matter: 'trial' (an identifier" in note


def test_a_baseline_row_is_joined_to_its_records_visits(tmp_path):
    rows = []
    for record, (age, sex) in enumerate([(31, "f"), (47, "m"), (73, "f"), (58, "m")]):
        rows += [{"record": record, "age": age, "sex": sex}]
        rows += [{"record": record, "y": 90 + age + visit} for visit in (3, -2)]
    dataset = build(tmp_path, pd.DataFrame(rows), groups="record")
    assert dataset.X.age.tolist() == [31, 31, 47, 47, 73, 73, 58, 58]
    assert "".join(dataset.X.sex) == "ffmmffmm" and "another row" in dataset.notes[-1]
    with pytest.raises(ValueError, match=r"'age', 'sex': values only in rows that.*--groups"):
        build(tmp_path, pd.DataFrame(rows))


def test_a_remark_on_the_rows_that_failed_stops_nothing(tmp_path, frame):
    frame.loc[:2, ["y", "z"]] = np.nan
    dataset = build(tmp_path, frame.assign(z=np.where(frame.y.isna(), "spilt", "")))
    assert list(dataset.X) == ["x"] and len(dataset.y) == ROWS - 3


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
