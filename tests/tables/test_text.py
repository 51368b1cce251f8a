import numpy as np
import pandas as pd
import pytest

from fewterms._common import limits
from fewterms._tables.columns import ColumnReader
from tests.tables.files import read, reasons, values

CLEAN = {
    "T (°C)": [21.5, -3.25, 19.0, 20.0, 18.75],
    "site": ["north", "south", "north", "New York", "south"],
    "y": [1250.5, 980.25, 12040.0, 0.125, 870.5],
}
FRAME = pd.DataFrame(CLEAN)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CSV.splitlines()
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")


def joined(*lines):
    return "\n".join(lines) + "\n"


SAME_TABLE = {
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands points": EUROPEAN.replace("1250", "1.250").replace("12040,0", "12.040"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250").replace("12040", "12 040"),
    "thousands commas": CSV.replace("1250.5", '"1,250.5"').replace("12040.0", '"12,040"'),
    "typographic minus": CSV.replace("-", "−"),
    "accountant's minus": CSV.replace("-3.25", "(3.25)"),
    "exponents": CSV.replace("21.5", "2.15D+01").replace("0.125", "1.25 x 10^-1"),
    "aligned right": FRAME.to_string(index=False, col_space=12),
    "aligned, with quotes": FRAME.to_csv(index=False, sep=" "),
    "markdown": joined(
        *(f"| {line.replace(',', ' | ')} |" for line in [HEADER, "---,:---,---:", *LINES])
    ),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "Windows-1252": CSV.encode("cp1252"),
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "stray spaces": CSV.replace(",", " , "),
    "trailing separators": CSV.replace("\n", ",\n") + ",,,\n",
    "title": "Values of y, March\n\n" + CSV,
    "padded title": "y,,\n,,\n" + CSV,
    "export details": "Operator,Kim\nResponse,y\nRows,5\n" + CSV,
    "group names": "Inputs,,Output\n" + CSV,
    "units": joined(HEADER, "°C,,kg/h", *LINES),
    "empty rows": joined(HEADER, "", LINES[0], "  ", ",,", *LINES[1:]),
    "comments": joined("# made today", HEADER, LINES[0], "# pump changed, twice", *LINES[1:]),
    "repeated header": joined(HEADER, *LINES[:2], HEADER, *LINES[2:]),
    "total": CSV + "76,Total,15141.375\n",
    "unlabelled total": CSV + "76,,15141.375\n",
    "mean and footnote": CSV + "15.2,Mean,3028.3\n\nSource: the log book,,\n",
    "second table": CSV + "\nslope,fit,intercept\n1.5,north,2.5\n",
    "another spelling": CSV.replace("north", "North.", 1),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    assert values(read(tmp_path, SAME_TABLE[variant])) == CLEAN


@pytest.mark.parametrize("variant", ["title", "export details", "units", "group names"])
def test_the_header_is_found_when_the_target_is_mistyped(tmp_path, variant):
    assert values(read(tmp_path, SAME_TABLE[variant], expected=["typo"])) == CLEAN


def test_every_line_that_is_not_data_has_a_reason(tmp_path):
    text = joined("Title", HEADER, "[°C],,(kg)", LINES[0], "", *LINES[1:], "1,a,2,3", "0,Sum,0")
    table = read(tmp_path, text)
    assert reasons(table) == {
        "above the header": (1,),
        "units": (3,),
        "empty": (5,),
        "more fields than the header": (10,),
        "a total or other summary": (11,),
    }
    assert table.rows.tolist() == [4, 6, 7, 8, 9]
    assert [column.unit for column in table.columns.values()] == ["°C", "", "kg"]
    assert table.address("y") == "C4"


def test_a_category_named_like_a_summary_is_data(tmp_path):
    table = read(tmp_path, "kind,y\ntotal,1\npartial,2\npartial,4\ntotal,3\n")
    assert values(table)["y"] == [1, 2, 4, 3]


@pytest.mark.parametrize("first", ["°", "−", "镐", "λ", "€", "x"])
def test_utf8_is_never_taken_for_windows_1252(tmp_path, first):
    assert list(read(tmp_path, f"{first},y\n−1.5,2\n3,4\n").columns) == [first, "y"]


def test_the_encoding_can_be_named(tmp_path):
    assert "масса" in read(tmp_path, "масса,y\n1,2\n".encode("cp1251"), encoding="cp1251").columns


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1,5\n2,7\n", {"x": [1, 2], "y": [5, 7]}),
        ("y\n1,5\n2,7\n", {"y": [1.5, 2.7]}),
        ("x y\n1,5 2,5\n3,5 4\n", {"x": [1.5, 3.5], "y": [2.5, 4]}),
        ("# x y\n1e0 2e0\n3e0 4e0\n", {"x": [1, 3], "y": [2, 4]}),
        ("1,2\n3,4\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("400,410,y\n1,2,3\n4,5,6\n", {"400": [1, 4], "410": [2, 5], "y": [3, 6]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"column 1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("x,x,y\n1,2,3\n", {"x (column 1)": [1], "x (column 2)": [2], "y": [3]}),
        ("x;y\n1,234;0,5\n2,345;1\n", {"x": [1.234, 2.345], "y": [0.5, 1]}),
        ("x\ty\n1,234\t0.5\n2,345\t1\n", {"x": [1234, 2345], "y": [0.5, 1]}),
        ("x,y\n45%,$3\n5.5 %,-$4\n", {"x": [45, 5.5], "y": [3, -4]}),
        ("x,y\nTRUE,1 kg\nfalse,2 kg\n", {"x": [1, 0], "y": [1, 2]}),
        ("x,y\n1_1,1\n1_2,2\n", {"x": ["1_1", "1_2"], "y": [1, 2]}),
        ("x,y\nAa,1\naa,2\nNone,3\n", {"x": ["Aa", "aa", "None"], "y": [1, 2, 3]}),
        ("x,y\n1st,1\n2nd,2\n3rd,3\n", {"x": ["1st", "2nd", "3rd"], "y": [1, 2, 3]}),
        ("x,y\n<20,1\n20-30,2\n>30,3\n", {"x": ["<20", "20-30", ">30"], "y": [1, 2, 3]}),
        ("y,x\n1,2\n3\n4\n", {"y": [1, 3, 4], "x": [2, None, None]}),
    ],
)
def test_small_tables(tmp_path, text, expected):
    assert values(read(tmp_path, text)) == expected


def test_a_gap_in_aligned_columns_is_a_blank_in_the_right_column(tmp_path):
    frame = pd.DataFrame({"flow rate": [1.5, np.nan, 3, 4, 5], "y": [10, 20, 30, 40, 50]})
    found = values(read(tmp_path, frame.to_string(na_rep="")))
    assert found["flow rate"] == [1.5, None, 3, 4, 5]
    assert found["y"] == [10, 20, 30, 40, 50]


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", "None", "-", ".", "#N/A"])
def test_spellings_of_a_missing_value(tmp_path, spelling):
    column = ColumnReader(read(tmp_path, f"x,y\n{spelling},1\n2,2\n3,3\n")).read("x")
    assert column.blank.tolist() == [True, False, False]
    assert not column.unread


def test_further_spellings_can_be_given(tmp_path):
    table = read(tmp_path, "x,y\n-999.0,a\n2,skip\n3,b\n", missing=("-999", "skip"))
    assert values(table) == {"x": [None, 2, 3], "y": ["a", None, "b"]}


@pytest.mark.parametrize("cell", ["<0.01", "#DIV/0!", "inf", "about 3", "5 g", "2,5"])
def test_an_unreadable_cell_is_located_and_its_column_stays_numeric(tmp_path, cell):
    column = ColumnReader(read(tmp_path, f"x;y\n1.5;1\n{cell};2\n3.5;3\n")).read("x")
    assert (column.kind, column.unread) == ("numbers", {1: cell})


def test_a_column_that_is_mostly_below_a_limit_stays_numeric(tmp_path):
    table = read(tmp_path, "x,y\n<0.01,1\n<0.01,2\n<0.01,3\n0.5,4\n")
    assert values(table)["x"] == [None, None, None, 0.5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "20", "placebo"], ["10", "20", "placebo"]),
        (["1", "2", "3a", "3b"], ["1", "2", "3a", "3b"]),
        (["0", "1", "#DIV/0!"], [0, 1, None]),
        (["n.d.", "ND", "0.4"], [None, None, 0.4]),
        (["45%", "0.45", "30", "7%", "0.5%"], [45, None, 30, 7, 0.5]),
    ],
)
def test_cells_that_recur(tmp_path, cells, expected):
    text = "x,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells * 5))
    assert values(read(tmp_path, text))["x"] == expected * 5


def test_an_ambiguous_number_names_the_flag_that_settles_it(tmp_path):
    text = "x;y\n980;1\n1,234;2\n"
    with pytest.raises(ValueError, match=r"'1,234' in row 3 of column 'x'.*--decimal"):
        values(read(tmp_path, text))
    assert values(read(tmp_path, text, decimal=","))["x"] == [980, 1.234]
    assert values(read(tmp_path, text, decimal="."))["x"] == [980, 1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n ,\n", "empty"),
        ("x,y\n", "no rows"),
        ('x,y\n1,"2\n3,4\n5,6\n', "Line 2 has a quotation mark"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 has 4 fields, but the header has 2"),
        ("x,y\n1,2\n".encode("utf-16-le"), "--encoding"),
        (b"x,y\n\x81\x8d,2\n", "--encoding"),
        (b"\xd0\xcf\x11\xe0rest", "Save it as"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_the_header_row_can_be_given(tmp_path):
    assert values(read(tmp_path, "y,z\n\na,b\n1,2\n", header_row=3)) == {"a": [1], "b": [2]}


def test_a_table_past_the_limits_is_refused_before_it_is_padded(tmp_path):
    text = "y\n" + "1\n" * 5000 + "1," * (limits.MAX_COLUMNS - 2) + "1\n"
    with pytest.raises(ValueError, match="cells; the limit"):
        read(tmp_path, text)


def test_a_table_of_several_blocks_keeps_its_order(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4500, 50))).add_prefix("c")
    table = read(tmp_path, "Title\n" + frame.to_csv(index=False), expected=["c0"])
    assert values(table) == frame.to_dict("list")
