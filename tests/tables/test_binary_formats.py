import datetime
import io
from decimal import Decimal

import pandas as pd
import pytest
import xlsxwriter

from fewterms._tables.columns import ColumnReader
from tests.tables.files import dataset, read, reasons, values, with_parts, workbook

ROWS = [["x", "y"], [1.234, 2], [5.678, 4], [9.012, 8]]
CLEAN = {"x": [1.234, 5.678, 9.012], "y": [2, 4, 8]}
SHEET = "xl/worksheets/sheet1.xml"


def sheet_of(rows):
    return f"<worksheet><sheetData>{rows}</sheetData></worksheet>"


def test_a_table_with_a_title_and_margins_keeps_its_addresses(tmp_path):
    rows = [[], [None, "Plant log"], [], ["x", "y"], ["m", "kg"], *ROWS[1:]]
    table = read(tmp_path, workbook(data=rows[:3] + [[None, *row] for row in rows[3:]]))
    assert values(table) == CLEAN
    assert reasons(table) == {"above the header": (2,), "units": (5,)}
    assert table.address("y") == "C6"


def test_the_sheet_with_the_target_is_read_and_named(tmp_path):
    table = read(tmp_path, workbook(notes=[["y", "the yield"]], empty=[], data=ROWS))
    assert values(table) == CLEAN
    assert "'data', not 'notes', 'empty'" in table.notes[0]


@pytest.mark.parametrize("sheet", ["March", "march", "2"])
def test_a_sheet_can_be_chosen(tmp_path, sheet):
    data = workbook(first=[["y"], [0]], March=ROWS)
    assert values(read(tmp_path, data, sheet=sheet)) == CLEAN
    with pytest.raises(ValueError, match=r"no sheet 'Marhc'. Did you mean 'March'"):
        read(tmp_path, data, sheet="Marhc")


def test_an_error_cell_is_reported_rather_than_taken_for_a_blank(tmp_path):
    table = read(tmp_path, workbook(data=[*ROWS, ["#DIV/0!", 1]]))
    assert ColumnReader(table).read("x").unread == {3: "#DIV/0!"}


def test_a_decimal_comma_in_text_does_not_change_stored_numbers(tmp_path):
    table = read(tmp_path, workbook(data=[*ROWS, ["2,5", 1]]))
    assert values(table)["x"] == [1.234, 5.678, 9.012, 2.5]


def test_dates_and_merged_labels(tmp_path):
    day = datetime.date(2024, 3, 1)
    rows = [["site", "day", "y"], ["north", day, 1], [None, day, 2], ["south", day, 3]]
    table = read(tmp_path, workbook(data=rows, merge="A2:A3"))
    assert values(table)["site"] == ["north", "north", "south"]
    assert ColumnReader(table).read("day").kind == "dates"


def test_a_small_workbook_that_unpacks_to_a_huge_one_is_refused(tmp_path):
    data = with_parts(workbook(data=ROWS), {SHEET: sheet_of(" " * 51_000_000)})
    assert len(data) < 100_000
    with pytest.raises(ValueError, match="unpacks to 51 MB"):
        read(tmp_path, data)


@pytest.mark.parametrize(
    "rows",
    [
        '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>',
        "<row>" + "<c/>" * 16383 + '<c><v>1</v></c></row><row r="1048576"><c><v>1</v></c></row>',
    ],
    ids=["by address", "by counting"],
)
def test_two_cells_far_apart_are_refused(tmp_path, rows):
    with pytest.raises(ValueError, match="as far as XFD1048576"):
        read(tmp_path, with_parts(workbook(data=ROWS), {SHEET: sheet_of(rows)}))


def test_a_long_text_that_many_cells_share_is_refused(tmp_path):
    parts = {
        "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 30_000}</t></si></sst>",
        SHEET: sheet_of('<row><c t="s"><v>0</v></c></row>' * 5000),
    }
    with pytest.raises(ValueError, match="unpacks to 150 MB"):
        read(tmp_path, with_parts(workbook(data=ROWS), parts))


def test_a_damaged_workbook_is_named_as_such(tmp_path):
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path, workbook(data=ROWS)[:-100])


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({**CLEAN, "site": ["a", None, "b"], "on": [True, False, True]})
    data = frame.set_axis([7, 3, 5]).to_parquet()
    table = read(tmp_path, data)
    assert table.columns.pop("__index_level_0__").unnamed
    assert values(table) == {**CLEAN, "site": ["a", None, "b"], "on": [1, 0, 1]}
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path, data[:-20])


def test_a_small_parquet_file_that_unpacks_to_a_huge_one_is_refused(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    texts = pa.DictionaryArray.from_arrays([0] * 100_000, ["a" * 100_000])
    pq.write_table(pa.table({"y": texts}), tmp_path / "packed", store_schema=False)
    with pytest.raises(ValueError, match="unpacks to 10,000,000,000 bytes"):
        read(tmp_path, (tmp_path / "packed").read_bytes())


def test_typed_parquet_values_do_not_pass_through_text(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(
        {
            "x": [Decimal("1.234"), None, Decimal("9.012")],
            "wait": pd.to_timedelta([90, 0.5, 90000], unit="s"),
            "y": ["0,5", "1,5", "4,25"],
        }
    )
    expected = {"x": [1.234, None, 9.012], "wait": [90, 0.5, 90000], "y": [0.5, 1.5, 4.25]}
    assert values(read(tmp_path, frame.to_parquet())) == expected


def test_durations_in_a_workbook_are_seconds(tmp_path):
    times = [datetime.timedelta(seconds=90.5), datetime.timedelta(hours=30), datetime.time(0, 2)]
    rows = [["t", "y"], *([time, y] for time, y in zip(times, CLEAN["y"], strict=True))]
    assert values(read(tmp_path, workbook(data=rows)))["t"] == [90.5, 108000, 120]


def test_times_of_a_day_or_more_in_a_clock_format_are_durations(tmp_path):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "h:mm:ss"})
        sheet.write_row(0, 0, ["t", "y"])
        sheet.write_column(1, 0, [0.5, 1, 1.25, 100.5], clock)
        sheet.write_column(1, 1, [7, 2, 5, 3])
    days = [seconds / 86_400 for seconds in values(read(tmp_path, data.getvalue()))["t"]]
    assert days == [0.5, 1, 1.25, 100.5]


def test_typed_parquet_labels_keep_their_digits(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    ids = [10**17 + row % 2 for row in range(7)]
    columns = {"a": [*ids, 1], "b": [*ids, None], "c": pa.array([0.1, 0.3] * 4, pa.float32())}
    pq.write_table(pa.table(columns | {"y": [3, 1, 4, 1, 5, 9, 2, 6]}), tmp_path / "typed")
    content = (tmp_path / "typed").read_bytes()
    X = dataset(tmp_path, content, choices={"categorical": ("a,b,c",)}).X
    assert X.iloc[:2].to_numpy().tolist() == [
        [str(ids[0])] * 2 + ["0.1"],
        [str(ids[1])] * 2 + ["0.3"],
    ]
    assert values(read(tmp_path, content))["b"] == [1e17] * 7 + [None]


def with_formulas(results=(0, 0, 0), hidden=()):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        book.add_worksheet("cover")
        sheet = book.add_worksheet("data")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        sheet.write(0, 2, "w")
        for number, result in enumerate(results, start=1):
            sheet.write_formula(number, 2, f"=B{number + 1}^2-4", None, result)
        for number in hidden:
            sheet.set_row(number - 1, options={"hidden": True})
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [with_formulas(), workbook(data=[["x", "w", "y"], *([x, "=1+1", y] for x, y in ROWS[1:])])],
    ids=["saved as 0", "saved without a value"],
)
def test_formulas_that_were_never_calculated_are_not_zeros(tmp_path, content):
    with pytest.raises(ValueError, match="formulas in 'w' were never calculated"):
        dataset(tmp_path, content, "w")
    found = dataset(tmp_path, content)
    assert list(found.X) == ["x"] and "'w' were never calculated" in found.notes[-1]


def test_formulas_with_their_values_are_read(tmp_path):
    assert dataset(tmp_path, with_formulas((0, 12, 60)), "w").y.tolist() == [0, 12, 60]


def test_hidden_rows_are_read_and_named(tmp_path):
    table = read(tmp_path, with_formulas(hidden=[3]))
    assert values(table)["y"] == CLEAN["y"]
    assert table.notes[-1].startswith("Row 3: hidden") and "--rows" in table.notes[-1]
