"""The table is the largest block of rows of one shape, whatever stands above and below it."""

import itertools

import pytest

from tests.tables.files import dataset, read, reasons, text, values, workbook

X = [400.5 + 3 * row for row in range(8)]
Y = [0.11, 0.52, 1.73, 2.94, 2.15, 0.96, 0.37, 0.08]
ROWS = list(map(list, zip(X, Y, strict=True)))
PREAMBLES = {
    "none": [],
    "sentences": [["Data from lamp 4"], [], ["User: lab"], ["Scans to average: 3"], [">>Begin<<"]],
    "settings": [
        ["Version", "3.9.2"],
        [],
        ["Wavelength", 595],
        ["Plate", "Plate 1"],
        [],
        [595],
        [],
    ],
    "long": [[f"Setting {number}: on"] for number in range(60)],
}
ENDINGS = {
    "none": [],
    "log": [[], ["dye", ""], *[["Changed: 1:07 PM", "Old:1", "New:0"], ["Mode  Abs"]] * 12],
    "settings": [["Operator", "Kim"], ["Temperature", 25], ["Gain", 4]],
    "results": [[], ["Results"], ["", 1, 2], ["A", 2.75, "Max V"], ["B", 2.1, "Max V"]],
}


@pytest.mark.parametrize(("above", "below"), list(itertools.product(PREAMBLES, ENDINGS)))
def test_a_table_between_a_preamble_and_a_log(tmp_path, above, below):
    for header, names in (([["x", "y"]], ["x", "y"]), ([], ["column 1", "column 2"])):
        rows = [*PREAMBLES[above], *header, *ROWS, *ENDINGS[below]]
        for content in (text(*rows), text(*rows, separator="\t"), workbook(data=rows)):
            table = read(tmp_path, content, names[1:])
            assert values(table) == dict(zip(names, [X, Y], strict=True))


def test_settings_that_outnumber_the_rows(tmp_path):
    settings = [[f"Setting {number}", number] for number in range(60)]
    for rows in ([*settings, ["x", "y"], *ROWS], [["x", "y"], *ROWS, [], ["Method"], *settings]):
        assert values(read(tmp_path, text(*rows))) == {"x": X, "y": Y}


def test_a_header_behind_a_label_below_a_longer_description(tmp_path):
    description = [
        "Data:    1 Response (y = mass)",
        "",
        "         y = b1*(1-exp[-b2*x])  +  e",
        "",
        *(f"  b{k} =   600    300    3.1E+02  2.1E+00" for k in range(9)),
        "Degrees of Freedom:      13",
        "",
        "Data:   y          x",
    ]
    lines = [*description, *(f"{y:9}E0 {x:9}E0" for x, y in ROWS)]
    assert values(read(tmp_path, "\n".join(lines))) == {"y": Y, "x": X}


def test_two_scans_side_by_side_above_their_logs(tmp_path):
    head = [["dyeA", "", "dyeB", "", ""], ["nm", "Abs", "nm", "Abs", ""]]
    content = text(*head, *([x, 1 + x % 2, x, y, ""] for x, y in ROWS), *ENDINGS["log"])
    for target in ("Abs (column 4)", "dyeB Abs"):
        found = dataset(tmp_path, content, target)
        assert found.y.tolist() == Y and not found.notes


def test_readings_that_were_never_taken_and_a_block_of_results_need_no_note(tmp_path):
    rows = [[x, 37 + y % 0.2, x % 7, y] for x, y in ROWS * 2]
    found = dataset(tmp_path, text(["t", "T", "A1", "y"], *rows, *[[0]] * 9, *ENDINGS["results"]))
    assert found.y.tolist() == Y * 2 and not found.notes and not found.unread_cells


def test_of_two_tables_with_the_target_the_larger_is_read_and_the_other_is_named(tmp_path):
    small, large = [["dose", "y"], *ROWS[:3]], [["x", "y"], *ROWS]
    found = dataset(tmp_path, text(*small, [], *large))
    assert found.y.tolist() == Y and "--header-row 1 reads the one above" in found.notes[0]
    assert values(read(tmp_path, text(*small, [], *large), header_row=1))["y"] == Y[:3]
    found = dataset(tmp_path, text(*large, [], *small))
    assert found.y.tolist() == Y and "4: a second table" in found.notes[0]


def test_a_note_among_the_rows_does_not_end_the_table(tmp_path):
    table = read(tmp_path, text(["x", "y"], *ROWS[:2], [], ["lamp changed"], [], *ROWS[2:]))
    assert values(table)["y"] == Y and reasons(table) == {"a note": (5,), "empty": (4, 6)}


def test_a_label_that_spells_the_targets_name_is_no_header(tmp_path):
    content = text(["site", "y"], *zip("abab", "ynny", strict=True))
    assert values(read(tmp_path, content)) == {"site": list("abab"), "y": list("ynny")}
