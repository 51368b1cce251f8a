"""Headers of two rows, repeated headers, export details and encodings."""

import pytest

from fewterms._tables import delimited
from tests.tables.files import dataset, read, reasons, text, values, workbook

ROWS = [[1.5, 7, 20.5], [2.5, 3, 11.5], [4, 9, 30.5], [6.5, 1, 14]]
X, Z, Y = map(list, zip(*ROWS, strict=True))
REPLICATES = [[1, 10.1, 10.3], [2, 19.8, None], [4, 40.2, 39.9], [5, 50.5, 50.1]]


@pytest.mark.parametrize("gap", [[], [[]]])
def test_a_header_in_another_order_is_matched_by_name(tmp_path, gap):
    swapped = [[y, x, z] for x, z, y in ROWS[2:]]
    rows = [["x", "z", "y"], *ROWS[:2], *gap, ["Y", "x", "z"], *swapped]
    for content in (text(*rows), workbook(data=rows)):
        table = read(tmp_path, content)
        assert values(table) == {"x": X, "z": Z, "y": Y}
        assert "another order" in table.notes[0]


@pytest.mark.parametrize(
    "second", [[["x", "y", "w"]], [["x", "z", "y"], ["m", "s", "kg"]]], ids=["names", "units"]
)
def test_other_headings_among_the_rows_stop_the_reading(tmp_path, second):
    content = text(["x", "z", "y"], ["m", "s", "g"], *ROWS, *second, *ROWS)
    with pytest.raises(ValueError, match=r"other headings.*--rows 2-"):
        read(tmp_path, content)
    assert values(read(tmp_path, content, rows=(range(2, 7),)))["y"] == Y


def test_repeated_units_are_no_data(tmp_path):
    head = [["x", "z", "y"], ["m", "s", "g"]]
    table = read(tmp_path, text(*head, *ROWS[:2], *head, *ROWS[2:]))
    assert values(table)["y"] == Y and reasons(table)["repeats the header"] == (5, 6)


def test_export_details_that_list_the_names(tmp_path):
    details = [["Channels", "x", "z", "y"], ["Range", 10, 20], ["User", "kim"]]
    assert values(read(tmp_path, text(*details, ["x", "z", "y"], *ROWS))) == {
        "x": X,
        "z": Z,
        "y": Y,
    }


@pytest.mark.parametrize(
    ("head", "target", "names"),
    [
        ([["Feed", None, "y"], ["x", "z", None]], "y", ["Feed x", "Feed z", "y"]),
        ([["Feed", None, "y"], ["x", "z", "kg"]], "y", ["Feed x", "Feed z", "y"]),
        ([["x", "Out", None], [None, "z", "y"]], "y", ["x", "z", "y"]),
        ([["x", "Out", None], [None, "z", "y"]], "Out y", ["x", "Out z", "Out y"]),
    ],
)
def test_two_heading_rows_make_the_names(tmp_path, head, target, names):
    plain = [[cell or "" for cell in row] for row in head]
    for content in (workbook(data=[*head, *ROWS]), text(*plain, *ROWS)):
        found = values(read(tmp_path, content, [target]))
        assert found == dict(zip(names, [X, Z, Y], strict=True))


@pytest.mark.parametrize(
    "second", [[[None, "run 1", "run 2"]], [[None, 1, 2]], [[None, *"AB"]], []]
)
def test_replicates_under_a_merged_heading_are_measurements_of_the_target(tmp_path, second):
    found = dataset(tmp_path, workbook(data=[["x", "y"], *second, *REPLICATES], merge="B1:C1"))
    assert found.X.to_dict("list") == {"x": [1, 1, 2, 4, 4, 5, 5]}
    assert found.y.tolist() == [10.1, 10.3, 19.8, 40.2, 39.9, 50.5, 50.1]
    assert (found.rows - len(second)).tolist() == [2, 2, 3, 4, 4, 5, 5]
    assert found.target == "y" and "replicates" in found.notes[0]


@pytest.mark.parametrize("names", [["y_1", "y_2"], ["y", "y"], ["Y rep 1", "Y rep 2"]])
def test_neighbours_that_number_or_repeat_the_targets_name_are_replicates(tmp_path, names):
    rows = [[x, first, second or "64.*"] for x, first, second in REPLICATES]
    found = dataset(tmp_path, text(["x", *names], *rows))
    assert found.X.to_dict("list") == {"x": [1, 1, 2, 4, 4, 5, 5]}
    assert found.y.tolist() == [10.1, 10.3, 19.8, 40.2, 39.9, 50.5, 50.1]
    assert [cell.text for cell in found.unread_cells] == ["64.*"]


@pytest.mark.parametrize("names", [["y", "x", "y"], ["x", "y_400", "y_600"]])
def test_other_columns_with_the_targets_name_are_not(tmp_path, names):
    with pytest.raises(ValueError, match="There is no column 'y'"):
        dataset(tmp_path, text(names, *ROWS))


def test_a_mean_and_its_deviation_are_not_replicates(tmp_path):
    content = workbook(data=[["x", "y"], [None, "mean", "sd"], *ROWS], merge="B1:C1")
    with pytest.raises(ValueError, match=r"'y mean', 'y sd'.*--target"):
        dataset(tmp_path, content)
    assert list(dataset(tmp_path, content, "y mean").X) == ["x"]


def test_an_unnamed_neighbour_on_another_scale_is_no_replicate(tmp_path):
    found = dataset(tmp_path, text(["x", "y", ""], *ROWS))
    assert found.y.tolist() == Z and list(found.X) == ["x", "column 3"]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [("dry mass", ["15 g", "50 g"], [15, 50]), ("y", ["New York", "Cape Town"], None)],
)
def test_one_column_is_not_split_at_its_spaces(tmp_path, name, cells, expected):
    assert values(read(tmp_path, "\n".join([name, *cells]), [name])) == {name: expected or cells}


def test_an_encoding_other_than_utf8_is_named(tmp_path):
    content = text(["масса", "z", "y"], *ROWS)
    assert not read(tmp_path, content).notes
    assert not read(tmp_path, content.encode("cp1251"), encoding="cp1251").notes
    (note,) = read(tmp_path, content.encode("cp1251")).notes
    assert "Windows-1252" in note and "--encoding" in note
    with pytest.raises(ValueError, match=r"no column 'масса'.*Windows-1252.*--encoding"):
        read(tmp_path, content.encode("cp1251"), ["масса"])


def test_too_many_rows_are_refused_before_any_is_parsed(tmp_path, monkeypatch):
    monkeypatch.delattr(delimited, "build_grid")
    with pytest.raises(ValueError, match="5,000,002 rows; the limit"):
        read(tmp_path, "x,y\n" + "1,2\n" * 5_000_001)
