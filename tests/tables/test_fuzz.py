"""Any file gives a table or one of our own errors, and a dressed-up table gives the clean one."""

import io
import random
import traceback
import zipfile

import numpy as np
import pandas as pd
import pytest

from fewterms._tables.dataset import build_dataset
from fewterms._tables.names import Choices
from tests.tables.files import read, values, with_parts, workbook

CASES = 300
CELLS = [
    *["y", "x", "id", "date", "a b", "Total", "kg", "# note", "---", "Unnamed: 0", "column 1"],
    *["1", "2", "3.5", "-4", "1,234", "1.234", "5,5", "1e999", "1e-320", "1e308", "(2)", "7%", "٣"],
    *["", "", " ", "NA", "<1", "#REF!", "TRUE", "2024-01-02", '"', '"q"', "\0", "²", "\x1b", "\r"],
]


def assert_read_or_refused(tmp_path, content, **options):
    try:
        table = read(tmp_path, content, **options)
        dataset = build_dataset(table, Choices("y"))
    except ValueError as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        assert "fewterms" in place.filename and place.line.startswith("raise"), content
        return
    dropped = [row for rows in dataset.rows_left_out for row in rows.rows]
    assert len({*dropped, *dataset.rows}) == len(dropped) + len(dataset.rows), content
    assert [column.name for column in dataset.columns] == list(table.columns), content
    assert not np.isinf(dataset.X.select_dtypes("number").to_numpy(float)).any(), content


@pytest.mark.filterwarnings("error")
def test_random_text(tmp_path):
    rng = random.Random(0)
    for _ in range(CASES):
        separator, width, mess = rng.choice(",;\t| "), rng.randint(1, 5), rng.random()
        rows = [["y", "x", "a", "b", "c"][:width]]
        rows += [[str(rng.randint(0, 9)) for _ in range(width)] for _ in range(rng.randint(0, 12))]
        rows = [[rng.choice(CELLS) if rng.random() < mess else c for c in row] for row in rows]
        for _ in range(rng.randint(0, 3)):
            rows.insert(rng.randint(0, len(rows)), rng.choices(CELLS, k=rng.randint(0, 6)))
        header_row = rng.choice([None, None, None, 0, 2])
        text = "\n".join(map(separator.join, rows))
        assert_read_or_refused(tmp_path, text, header_row=header_row)


def test_damaged_workbooks(tmp_path):
    rng = random.Random(1)
    rows = [["x", "site", "y"], *([n, "ab"[n % 2], n * n] for n in range(6))]
    data = workbook(data=rows, merge="B2:B3")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if "theme" not in name}
    for _ in range(CASES // 2):
        name = rng.choice([None, "xl/worksheets/sheet1.xml", rng.choice(list(parts))])
        damaged = bytearray(parts.get(name, data))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(damaged))
            damaged[at : at + 1] = rng.choice(
                [b"", b"0", b"9", b"99999999999", b"Z", b"\xff", b"-"]
            )
        content = with_parts(data, {name: bytes(damaged)}) if name else bytes(damaged)
        assert_read_or_refused(tmp_path, content)


def test_random_layouts_give_the_clean_table(tmp_path):
    rng = random.Random(2)
    for _ in range(CASES // 2):
        height = rng.randint(5, 25)
        names = [*rng.sample(["flow rate", "T (°C)", "2nd", "x", "a,b"], rng.randint(1, 4)), "y"]
        clean = {
            name: [round(rng.gauss(0, 50), rng.choice([0, 2])) for _ in range(height)]
            for name in names
        }
        if rng.random() < 0.5:
            clean["site"] = rng.choices(["north", "Site 2"], k=height)
        separator, decimal = rng.choice(",;\t|"), rng.choice(".,")
        lines = pd.DataFrame(clean).to_csv(index=False, sep=separator, decimal=decimal).splitlines()
        if rng.random() < 0.5:
            lines.insert(1, separator.join("" if name == "site" else "mm" for name in clean))
        lines.insert(rng.randint(1, len(lines)), rng.choice(["", separator]))
        preamble = ["Results for y", "Run 5, line 2; final", f"Rows{separator}{height}", ""]
        text = rng.choice(["\n", "\r\n"]).join(rng.sample(preamble, rng.randint(0, 4)) + lines)
        content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        assert values(read(tmp_path, content)) == clean, text
