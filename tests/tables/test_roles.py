"""Targets with limits, error bars or many classes; events and exposures."""

import pytest

from fewterms._tables.dataset import build_dataset
from fewterms._tables.names import Choices
from tests.tables.files import read

X = [3, 1, 4, 15, 9, 2]
Y = [5, 3, 8, 9, 7, 1]


def build(tmp_path, columns, **choices):
    columns = {"x": X, "y": Y} | columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    return build_dataset(read(tmp_path, text), Choices("y", **choices))


def test_an_exposure_follows_the_rows_and_is_no_input(tmp_path):
    dataset = build(tmp_path, {"years": [1, 2, "", 4, 5, 6.5]}, exposure="years")
    assert dataset.exposure.tolist() == [1, 2, 4, 5, 6.5]
    assert list(dataset.X) == ["x"] and dataset.y.tolist() == [5, 3, 9, 7, 1]
    with pytest.raises(ValueError, match="above zero, but row 4 of column 'years' holds 0"):
        build(tmp_path, {"years": [1, 2, 0, 4, 5, 6]}, exposure="years")


@pytest.mark.parametrize(
    ("event", "other", "label"),
    [
        (1, 0, None),
        ("TRUE", "FALSE", None),
        ("FALSE", "TRUE", "false"),
        ("Yes", "No", None),
        ("Dead", "Alive", None),
        ("cracked", "censored", None),
        (2, 1, None),
        (1, 2, "1"),
        ("worn", "sound", "Worn"),
    ],
)
def test_rows_without_the_event_are_censored(tmp_path, event, other, label):
    status = [event, other, event, event, other, event]
    dataset = build(tmp_path, {"status": status}, event="status", event_label=label)
    assert dataset.censored.tolist() == [0, 1, 0, 0, 1, 0]
    assert "taken as the event (4 rows)" in dataset.notes[0]
    assert ("R's survival" in dataset.notes[0]) == (event == 2)
    assert list(dataset.X) == ["x"]


@pytest.mark.parametrize(
    ("name", "codes"), [("status", [0, 1, 2]), ("status", ["a", "b"]), ("censored", [0, 1])]
)
def test_an_event_that_could_be_either_value_has_to_be_named(tmp_path, name, codes):
    with pytest.raises(ValueError, match="--event-label"):
        build(tmp_path, {name: (codes * 3)[:6]}, event=name)


def test_limits_are_kept_only_on_request(tmp_path):
    y = ["<0,1", "0,5", "> 100", "≤0,2", "<LOD", "7"]
    dataset = build(tmp_path, {"y": y}, limits=True)
    assert dataset.y.tolist() == [0.1, 0.5, 100, 0.2, 7]
    assert dataset.censored.tolist() == [-1, 0, 1, -1, 0]
    assert dataset.unread_cells == ((6, "y", "<LOD"),)
    assert build(tmp_path, {}, limits=True).censored is None
    plain = build(tmp_path, {"y": ["<0.1", *Y[1:]]})
    assert plain.y.tolist() == Y[1:] and plain.censored is None


def test_a_target_of_many_classes(tmp_path):
    y = ["<20", "20-30", ">30"] * 2
    assert build(tmp_path, {"y": y}, classes=True).y.tolist() == y
    codes = build(tmp_path, {"y": [1, 2, 3] * 2}, classes=True, categorical=("y",))
    assert codes.y.tolist() == ["1", "2", "3"] * 2


@pytest.mark.parametrize(
    ("form", "scale"),
    [
        ("{}.5 ± 0.{}", 1),
        ("{},5+/-0,{}", 1),
        ("{}.5 ± 0.{} mg", 1),
        ("{}.5 mg ± 0.{} mg", 1),
        ("({}.5 ± 0.{})%", 1),
        ("({}.5 ± 0.{})e-3", 1e-3),
        ("{}.5({})", 1),
        ("{},50({}0)", 1),
        ("{}.5(0.{}) mg", 1),
        ("{}.50({}0)e-3", 1e-3),
    ],
)
def test_a_target_with_its_error_bars(tmp_path, form, scale):
    dataset = build(tmp_path, {"y": [form.format(y, y) for y in Y]})
    assert dataset.y == pytest.approx([(y + 0.5) * scale for y in Y])
    assert dataset.sigma == pytest.approx([y / 10 * scale for y in Y])


def test_error_bars_that_some_rows_lack_cost_no_row(tmp_path):
    dataset = build(tmp_path, {"y": ["5", *(f"{y} ± 1" for y in Y[1:])]})
    assert dataset.y.tolist() == Y and dataset.sigma is None
    assert "some rows have none above zero: 2" in dataset.notes[0]


def test_a_percentage_after_the_sign_is_ambiguous(tmp_path):
    with pytest.raises(ValueError, match=r"relative error.*--sigma"):
        build(tmp_path, {"y": [f"{y} ± 5%" for y in Y]})


def test_the_legend_has_units_and_merged_spellings(tmp_path):
    site = ["south", "South", "south ", "north", "north", "north"]
    legend = build(tmp_path, {"site": site, "x": [f"{x} g" for x in X]}).legend
    assert legend.units == {"x": "g"}
    assert legend.spellings == {"site": {"south": ("South",)}}
